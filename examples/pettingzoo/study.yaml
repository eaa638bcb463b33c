name: pettingzoo
seeds: 3
steps: 20_000
envs:
  # Only the script makes the env, so its name need not be one of Gymnasium's.
  tictactoe_v3: {score_range: [-1, 1]}
algorithms:
  self-play:
    command: python self_play.py --env {env} --seed {seed} --steps {steps} --epsilon {epsilon}
    sweep: {epsilon: [0.1, 0.4]}
