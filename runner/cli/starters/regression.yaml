# A regression from a formula. The numbers here are invented.
title: Does the fertiliser raise the yield?

analyses:
  harvest:                      # an id of your choice
    kind: regression
    title: Yield by treatment and rain
    formula: yield ~ treatment + rain + (1 | field)   # as in R's lme4
    family: normal              # or bernoulli, poisson, ordinal, weibull, ...
    data:                       # a list for each column; or {file: plots.csv}
      yield: [4.1, 5.0, 4.6, 5.3, 3.4, 4.4, 3.9, 4.5, 5.2, 5.9, 4.8, 6.0, 4.3, 5.1, 4.0, 4.6]
      treatment: [none, fed, none, fed, none, fed, none, fed, none, fed, none, fed, none, fed, none, fed]
      rain: [31, 33, 40, 38, 27, 30, 36, 32, 42, 39, 33, 44, 37, 35, 29, 28]
      field: [A, A, A, A, B, B, B, B, C, C, C, C, D, D, D, D]
    levels:                     # the first level is the reference
      treatment: [none, fed]
    prior:                      # other parameters get weakly informative defaults
      b["treatment=fed"]: normal(0, 1)
    why: Fertilisers seldom change this crop's yield by more than two tonnes.
    ask:                        # quantities to compute, with names of your choice
      gain: median(expected(treatment="fed") - expected(treatment="none"))
      helps: P(b["treatment=fed"] > 0)
    expect:                     # gates: the run fails if one is false
      - helps > 0.95
    text: The fertiliser adds about {{ gain }} tonnes a hectare.
