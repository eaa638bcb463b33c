# Where each file of scores in this folder comes from. `python scripts/make_published.py` makes them.
repositories:
  DAVIAN-Robotics/SimbaV2: {commit: 86899c277cdc697b2b02d827243de1ea93f20a1d, licence: Apache-2.0, cite: lee2025simbav2}
  SonyResearch/simba: {commit: 7d0358b1f1fa3404fc5ea0ffedf9dc1424b49a45, licence: Apache-2.0, cite: lee2025simba}
  nicklashansen/tdmpc2: {commit: e9f59321933cbc8e11a002b842adc7d4ffae8ff1, licence: MIT, cite: hansen2024tdmpc2}
  danijar/dreamerv3: {commit: e3f02248693a79dc8b0ebd62c93683888ddaccfe, licence: MIT, cite: hafner2025dreamerv3}
  eloialonso/diamond: {commit: 5bcd1599755b4f2fae8e5e079e02f0728e174965, licence: MIT, cite: alonso2024diamond}

# `episodes` and `versions` are from the repository's own settings, and are left out where it ran the method elsewhere.
scores:
  - {method: sac, title: SAC, cite: haarnoja2018sac, suites: [mujoco], repository: DAVIAN-Robotics/SimbaV2,
     file: results/baseline/sac.csv,
     note: &one "Its points are spaced as those of CrossQ's script, which evaluates on one episode."}
  - {method: crossq, title: CrossQ, cite: bhatt2024crossq, suites: [mujoco], repository: DAVIAN-Robotics/SimbaV2,
     file: results/baseline/crossq.csv, note: "CrossQ's own script evaluates on one episode."}
  - {method: droq, title: DroQ, cite: hiraoka2022droq, suites: [mujoco], repository: DAVIAN-Robotics/SimbaV2,
     file: results/baseline/droq_utd20.csv, updates: 20, note: *one}
  - {method: redq, title: REDQ, cite: chen2021redq, suites: [mujoco], repository: DAVIAN-Robotics/SimbaV2,
     file: results/baseline/redq_utd20.csv, updates: 20, note: *one}
  - {method: bro, title: BRO, cite: nauman2024bro, suites: [mujoco], repository: DAVIAN-Robotics/SimbaV2,
     file: results/baseline/bro_utd10.csv, updates: 10}
  - {method: simbav2, title: SimbaV2, cite: lee2025simbav2, suites: [mujoco, dmc, dmc-hard],
     repository: DAVIAN-Robotics/SimbaV2, file: results/simbaV2_utd2.csv, updates: 2, episodes: 10,
     versions: {mujoco: 3.1.6}}
  - {method: sac, title: SAC, cite: haarnoja2018sac, suites: [dmc, dmc-hard], repository: SonyResearch/simba,
     file: results/sac.csv, updates: 2, episodes: 10, versions: {mujoco: 3.1.6, dm-control: 1.0.20}}
  - {method: simba, title: SimBa, cite: lee2025simba, suites: [dmc, dmc-hard], repository: SonyResearch/simba,
     file: results/sac_simba.csv, updates: 2, episodes: 10, versions: {mujoco: 3.1.6, dm-control: 1.0.20}}
  - {method: bro, title: BRO, cite: nauman2024bro, suites: [dmc, dmc-hard], repository: SonyResearch/simba,
     file: results/bro.csv, updates: 2, note: "That is its fast setting."}
  - {method: bro-utd10, title: BRO, cite: nauman2024bro, suites: [dmc, dmc-hard], repository: DAVIAN-Robotics/SimbaV2,
     file: results/baseline/bro_utd10.csv, updates: 10}
  - {method: tdmpc2, title: TD-MPC2, cite: hansen2024tdmpc2, suites: [dmc, dmc-hard], repository: nicklashansen/tdmpc2,
     file: "results/tdmpc2/{task}.csv", episodes: 10, versions: {mujoco: 3.1.2, dm-control: 1.0.16}}
  - {method: dreamerv3, title: DreamerV3, cite: hafner2025dreamerv3, suites: [dmc], repository: danijar/dreamerv3,
     file: scores/dmc_proprio-dreamerv3.json.gz,
     note: &training "Its scores may be returns of training episodes, not of evaluations."}
  - {method: dreamerv3, title: DreamerV3, cite: hafner2025dreamerv3, suites: [atari-100k], repository: danijar/dreamerv3,
     file: scores/atari100k-dreamerv3.json.gz, window: 10_000,
     note: "Its scores are of training episodes, not of evaluations. As its authors do, each is the mean of the games
       that ended in the 10,000 frames before; if none did, it is the last game's. A lost life did not end its episodes."}
  - {method: dreamerv3, title: DreamerV3, cite: hafner2025dreamerv3, suites: [atari-5], repository: danijar/dreamerv3,
     file: scores/atari57-dreamerv3.json.gz, note: *training}
  - {method: diamond, title: DIAMOND, cite: alonso2024diamond, suites: [atari-100k], repository: eloialonso/diamond,
     file: results/data/DIAMOND.json, episodes: 100, versions: {ale-py: 0.9.0}}

citations:
  haarnoja2018sac: |
    @inproceedings{haarnoja2018sac,
      title = {Soft Actor-Critic: Off-Policy Maximum Entropy Deep Reinforcement Learning with a Stochastic Actor},
      author = {Haarnoja, Tuomas and Zhou, Aurick and Abbeel, Pieter and Levine, Sergey},
      booktitle = {International Conference on Machine Learning},
      year = {2018}
    }
  bhatt2024crossq: |
    @inproceedings{bhatt2024crossq,
      title = {{CrossQ}: Batch Normalization in Deep Reinforcement Learning for Greater Sample Efficiency and Simplicity},
      author = {Bhatt, Aditya and Palenicek, Daniel and Belousov, Boris and others},
      booktitle = {International Conference on Learning Representations},
      year = {2024}
    }
  hiraoka2022droq: |
    @inproceedings{hiraoka2022droq,
      title = {Dropout {Q}-Functions for Doubly Efficient Reinforcement Learning},
      author = {Hiraoka, Takuya and Imagawa, Takahisa and Hashimoto, Taisei and others},
      booktitle = {International Conference on Learning Representations},
      year = {2022}
    }
  chen2021redq: |
    @inproceedings{chen2021redq,
      title = {Randomized Ensembled Double {Q}-Learning: Learning Fast Without a Model},
      author = {Chen, Xinyue and Wang, Che and Zhou, Zijian and Ross, Keith W.},
      booktitle = {International Conference on Learning Representations},
      year = {2021}
    }
  nauman2024bro: |
    @inproceedings{nauman2024bro,
      title = {Bigger, Regularized, Optimistic: scaling for compute and sample-efficient continuous control},
      author = {Nauman, Michal and Ostaszewski, Mateusz and Jankowski, Krzysztof and others},
      booktitle = {Advances in Neural Information Processing Systems},
      year = {2024}
    }
  lee2025simba: |
    @inproceedings{lee2025simba,
      title = {{SimBa}: Simplicity Bias for Scaling Up Parameters in Deep Reinforcement Learning},
      author = {Lee, Hojoon and Hwang, Dongyoon and Kim, Donghu and others},
      booktitle = {International Conference on Learning Representations},
      year = {2025}
    }
  lee2025simbav2: |
    @article{lee2025simbav2,
      title = {Hyperspherical Normalization for Scalable Deep Reinforcement Learning},
      author = {Lee, Hojoon and Lee, Youngdo and Seno, Takuma and Kim, Donghu and Stone, Peter and Choo, Jaegul},
      journal = {arXiv:2502.15280},
      year = {2025}
    }
  hansen2024tdmpc2: |
    @inproceedings{hansen2024tdmpc2,
      title = {{TD-MPC2}: Scalable, Robust World Models for Continuous Control},
      author = {Hansen, Nicklas and Su, Hao and Wang, Xiaolong},
      booktitle = {International Conference on Learning Representations},
      year = {2024}
    }
  hafner2025dreamerv3: |
    @article{hafner2025dreamerv3,
      title = {Mastering diverse control tasks through world models},
      author = {Hafner, Danijar and Pasukonis, Jurgis and Ba, Jimmy and Lillicrap, Timothy},
      journal = {Nature},
      year = {2025}
    }
  alonso2024diamond: |
    @inproceedings{alonso2024diamond,
      title = {Diffusion for World Modeling: Visual Details Matter in {Atari}},
      author = {Alonso, Eloi and Jelley, Adam and Micheli, Vincent and others},
      booktitle = {Advances in Neural Information Processing Systems},
      year = {2024}
    }
