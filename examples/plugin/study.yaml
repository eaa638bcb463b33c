name: plugin
seeds: 3
steps: 20_000
envs:
  CartPole-v1: {score_range: [22, 500]}
  corridor:Corridor-v0: {kwargs: {length: 8}, score_range: [-50, -5.5]}
algorithms:
  ppo: {}
  policy-gradient: {uses: "policy_gradient:PolicyGradient", params: {learning_rate: 1e-2}}
