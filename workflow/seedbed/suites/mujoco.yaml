title: Gymnasium's MuJoCo tasks, version 4
protocol: Each score range runs from a random policy's return to that of TD3, as in SimbaV2.
citation: |
  @inproceedings{todorov2012mujoco,
    title = {{MuJoCo}: A physics engine for model-based control},
    author = {Todorov, Emanuel and Erez, Tom and Tassa, Yuval},
    booktitle = {IEEE/RSJ International Conference on Intelligent Robots and Systems},
    year = {2012}
  }
  @article{lee2025simbav2,
    title = {Hyperspherical Normalization for Scalable Deep Reinforcement Learning},
    author = {Lee, Hojoon and Lee, Youngdo and Seno, Takuma and Kim, Donghu and Stone, Peter and Choo, Jaegul},
    journal = {arXiv:2502.15280},
    year = {2025}
  }
steps: 1_000_000
episode_steps: 1000
evaluation: {points: 20, episodes: 10}
resources: {runtime: 12h}
envs: # Version 5 changes the rewards or the physics of all but HalfCheetah.
  HalfCheetah-v4: {score_range: [-289.415, 10574]}
  Hopper-v4: {score_range: [18.791, 3226]}
  Walker2d-v4: {score_range: [2.791, 3946]}
  Ant-v4: {score_range: [-70.288, 3942]}
  Humanoid-v4: {score_range: [120.423, 5165]}
