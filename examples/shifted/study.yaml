# Do policies that learnt on Pendulum still swing it up under more gravity?
seeds: 5
steps: 20_000
params: {learning_starts: 1_000}
algorithms: [sac, td3]
envs:
  Pendulum-v1:
    score_range: [-1200, -150]
    evaluate_on:
      light: {kwargs: {g: 6}}
      heavy: {kwargs: {g: 14}}
