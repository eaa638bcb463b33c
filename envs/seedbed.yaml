# For `snakemake --sdm conda`: all that Seedbed's jobs import, at the versions of constraints.txt.
channels:
  - conda-forge
dependencies:
  - python =3.11
  - pytorch-cpu =2.13.0
  - pip
  # conda-forge lacks many of the pinned versions.
  - pip:
      - cloudpickle==3.1.3
      - gymnasium==1.4.0
      - imageio-ffmpeg==0.8.2
      - Jinja2==3.1.6
      - line_profiler==5.1.0
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.4.6
      - openpyxl==3.1.5
      - optuna==5.1.0
      - pandas==3.1.2
      - psutil==7.2.2
      - py-spy==0.4.4
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pygame-ce==2.5.8
      - rich==15.0.0
      - ruamel.yaml==0.19.1
      - scipy==1.17.1
      - seaborn==0.13.2
      - tabulate==0.10.0
      - tensorboard==2.22.0
