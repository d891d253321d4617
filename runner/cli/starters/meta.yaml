# A meta-analysis: estimates with their standard errors. The trials here are invented.
title: What do five trials say together?

analyses:
  trials:                       # an id of your choice
    kind: meta
    title: The pooled effect
    prior:
      mu: normal(0, 1)          # the mean effect; or flat
      tau: halfnormal(0.5)      # the between-trial standard deviation
    why: Log odds ratios beyond 2 either way are rare in this field.
    data:
      groups:
        north: {estimate: -0.42, se: 0.21}
        south: {estimate: -0.15, se: 0.18}
        east: {estimate: -0.61, se: 0.33}
        west: {estimate: 0.05, se: 0.26}
        centre: {estimate: -0.33, se: 0.14}
    # From a file:
    # data: {file: trials.csv, estimate: log_or, se: se, by: trial}
    ask:                        # quantities to compute, with names of your choice
      helps: P(mu < 0)
      next_trial: eti(theta_new)
    expect:                     # gates: the run fails if one is false
      - P(mu < 0) > 0.9
    text: The mean effect is a benefit with probability {{ helps }}.
