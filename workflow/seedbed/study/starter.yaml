# yaml-language-server: $schema=study.schema.json
# Every algorithm runs on every env with every seed. keys.md, beside this file, lists all keys.

name: demo      # reports go to results/reports/demo/
seeds: 3        # 1, 2 and 3; raise it later and only the new seeds are trained
steps: 50_000   # env steps per run

envs:
  # score_range gives the scores that count as 0 and 1 when envs are averaged.
  CartPole-v1: {score_range: [22, 500]}
  # Acrobot-v1: {score_range: [-500, -80], steps: 2e5}

algorithms:     # the key is the label in tables and figures
  ppo: {}
  dqn: {}
  # ppo-lr: {uses: ppo, sweep: {learning_rate: [1e-4, 1e-3]}}
  # my-script:
  #   command: python train.py --env-id {env} --seed {seed} --total-timesteps {steps}
  # paper: {import: scores.csv}   # columns env, seed, score

# For `seedbed run --profile slurm`:
# resources: {runtime: 2h, mem_mb: 2000, slurm_partition: cpu, slurm_account: my-lab}
