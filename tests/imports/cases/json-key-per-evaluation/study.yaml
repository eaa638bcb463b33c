envs: [Toy-v0]
algorithms:
  means: {import: "means/*.json"}
  episodes: {import: "episodes/*.json"}
