# The correlation of two measurements. The values here are invented.
title: Do those who sleep longer recall more?

analyses:
  recall:                       # an id of your choice
    kind: correlation
    title: Sleep and recall
    width: 1                    # the prior's width: 1 is uniform, and less favours weaker correlations
    data:
      x: [5.5, 6.0, 6.2, 6.8, 7.0, 7.1, 7.5, 7.9, 8.2, 8.6, 6.4, 7.7]
      y: [11, 14, 12, 13, 17, 14, 18, 16, 20, 18, 15, 19]
    # From a file, or from a paper:
    # data: {file: people.csv, x: hours, y: words}
    # data: {r: 0.3, n: 50}
    ask:                        # quantities to compute, with names of your choice
      any: bf(rho != 0)
      positive: bf(rho > 0, rho == 0)
    expect:                     # gates: the run fails if one is false
      - P(rho > 0) > 0.95
    text: The Bayes factor for a positive correlation against none is {{ positive }}.
