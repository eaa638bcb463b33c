# PPO on MiniGrid's DoorKey, at the settings of RL Baselines3 Zoo. It needs the `minigrid` extra.
# docs/reference/baselines.md has the results.
name: reproduction-minigrid
seeds: 5
steps: 100_000
evaluation: {points: 5, episodes: 20}
envs:
  DoorKey-5x5:
    id: "minigrid:MiniGrid-DoorKey-5x5-v0"
    wrappers: ["minigrid.wrappers:FlatObsWrapper"]
    score_range: [0, 1]
    evaluate_on: {sampled: {deterministic: false}}
algorithms:
  ppo:
    params:
      num_envs: 8
      num_steps: 128
      num_minibatches: 16
      update_epochs: 10
      ent_coef: 0
      anneal_lr: false
      normalize_observations: true
      normalize_rewards: true
      # Stable-Baselines3 neither clips the value loss nor halves it.
      clip_vloss: false
      vf_coef: 1
