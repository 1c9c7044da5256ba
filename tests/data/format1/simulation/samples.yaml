# Written anew by every 'hepgrove simulate'. A study takes it in with 'include'.
samples:
  zz:
    role: background
    cross_section: 70.54 fb
    sum_of_weights: 5.0
    files:
    - zz/zz.000000000.root
