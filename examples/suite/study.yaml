# Seedbed's SAC beside published results on three tasks of DeepMind Control. Needs the dm-control extra.
name: dmc
suite: dmc
envs: [cartpole-swingup, cheetah-run, walker-walk]
steps: 50_000
seeds: 3
algorithms:
  mine: {uses: sac}
  sac: {published: sac}
  simba: {published: simba}
  tdmpc2: {published: tdmpc2}
