# A rate: events per unit of time, area or text. The counts here are invented.
title: How often does the service fail?

analyses:
  outages:                      # an id of your choice
    kind: rate
    title: Outages a month
    prior: gamma(2, 2)          # or by its 95% interval: gamma(low=0.1, high=3); or jeffreys
    why: Similar services fail about once a month.
    data: {events: 7, exposure: 12}
    # From a file with groups:
    # data: {file: outages.csv, events: outages, exposure: months, by: region}
    ask:                        # quantities to compute, with names of your choice
      under_one: P(rate < 1)
      quiet_quarter: P(predict(3) == 0)
    expect:                     # gates: the run fails if one is false
      - P(rate < 2) > 0.99
    text: The next three months are free of outages with probability {{ quiet_quarter }}.
