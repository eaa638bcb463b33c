# PPO on Taxi with and without its action mask. docs/reference/baselines.md has the results.
name: reproduction-masks
seeds: 5
steps: 50_000
evaluation: {points: 5, episodes: 20}
envs:
  Taxi-masked: {id: Taxi-v4, action_mask: action_mask, score_range: [-200, 8]}
  Taxi-unmasked: {id: Taxi-v4, score_range: [-200, 8]}
algorithms:
  ppo:
    params: {learning_rate: 3e-3, normalize_rewards: true}
