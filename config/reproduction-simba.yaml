# SimBa beside its published curve, up to that curve's first point. To fit into half an hour
# on one core, the critic has a thirtieth of the weights. Remove `params` for the published size.
# docs/reference/baselines.md has the result.
name: reproduction-simba
suite: dmc
envs: [cheetah-run]
seeds: 1
steps: 25_000
evaluation: {points: 5}
algorithms:
  simba-small: {uses: simba, params: {critic_width: 128, critic_blocks: 1}}
  simba: {published: simba}
  sac: {published: sac}
