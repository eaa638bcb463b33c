name: agent
seeds: 3
steps: 30_000
envs:
  CartPole-v1: {score_range: [22, 500]}
algorithms:
  mine: {uses: "reinforce:Reinforce"}
  ppo: {}
  random: {}
