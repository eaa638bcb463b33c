# For `snakemake --sdm conda`: all that Seedbed's jobs import.
channels:
  - conda-forge
dependencies:
  - python =3.11
  - pytorch-cpu =2.13
  - gymnasium =1.2.3
  - cloudpickle
  - numba
  - numpy
  - scipy
  - optuna
  - pandas
  - pyarrow
  - openpyxl
  - seaborn-base
  - jinja2
  - psutil
  - pydantic
  - ruamel.yaml
  - tensorboard
  # For videos.
  - imageio-ffmpeg
  - pygame
  # For the profile target.
  - py-spy
  - rich
  - tabulate >=0.10
  - pip
  - pip:
      - flameprof==0.4
      # conda-forge's builds are too old.
      - line-profiler>=5.1
