# Seedbed's SAC beside published results on three tasks of DeepMind Control. Needs the dm-control extra.
name: dmc
suite: dmc
envs: [cartpole-swingup, cheetah-run, walker-walk]
steps: 50_000
seeds: 3
algorithms:
  mine: # Two updates per decision, as the published SAC. Half its width and batch, to save time.
    uses: sac
    params: {gradient_steps: 2, q_learning_rate: 3e-4, hidden_sizes: [128, 128], batch_size: 128}
  sac: {published: sac}
  simba: {published: simba}
  tdmpc2: {published: tdmpc2}
