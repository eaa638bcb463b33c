usage:
  mandatory-flags:
    desc: None. Name another study with --configfile.
    flags:
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
