# The single-file PPO, TQC and random actions on a robot arm, compared by how often they succeed.
# It needs: pip install -e '.[robotics,sb3]'
name: fetch
seeds: 3
steps: 10_000
evaluation: {points: 5, episodes: 20}
envs:
  FetchReachDense-v4:
    metrics: {success: {info: is_success, reduce: last}}
    scored_by: {metric: success}
    score_range: [0, 1]
    bounds: [0, 1]
algorithms:
  ppo:
    uses: "seedbed.baselines.ppo:Method"
    params:
      {num_envs: 4, num_steps: 64, num_minibatches: 4, learning_rate: 3e-3, gamma: 0.9,
       normalize_observations: false, normalize_rewards: false, clip_vloss: false, compile: false}
  tqc:
    uses: "sb3_contrib:TQC"
    params:
      {gamma: 0.95, learning_rate: 1e-3, learning_starts: 500, batch_size: 128, train_freq: 2,
       buffer_size: 10_000, replay_buffer_class: HerReplayBuffer, normalize_observations: true,
       policy_kwargs: {net_arch: [64, 64], n_critics: 1}}
  random: {}
