# The mean of normally distributed measurements. The values here are invented.
title: Does a bag hold 500 g?

analyses:
  weight:                       # an id of your choice
    kind: mean
    title: The weight of a bag
    prior: jeffreys             # or normal_inverse_gamma(mean, n, shape, scale)
    why: Nothing was known about these bags beforehand.
    data:
      value: [503.1, 498.7, 505.2, 501.9, 499.4, 504.6, 502.3, 500.8]
    # From a summary, or from a file with groups:
    # data: {mean: 502, sd: 2.3, n: 8}
    # data: {file: bags.csv, value: grams, by: machine}
    ask:                        # quantities to compute, with names of your choice
      full: P(mu > 500)
      scatter: eti(sigma)
    expect:                     # gates: the run fails if one is false
      - P(mu > 495) > 0.99
    text: The mean is above 500 g with probability {{ full }}.
