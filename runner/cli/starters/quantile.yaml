# A quantile: a median or a p95, with no distribution assumed. The values here are invented.
title: Do nine pages in ten load within half a second?

analyses:
  load:                         # an id of your choice
    kind: quantile
    title: The time that a page takes to load
    at: 90%                     # or 0.5 for the median
    data:
      value: [100, 150, 200, 250, 300, 350, 400, 450, 500, 600, 900]
      count: [14, 38, 52, 41, 23, 12, 8, 5, 3, 3, 1]
    # From a file with groups, where a user may have several rows:
    # data: {file: requests.csv, value: ms, by: arm, unit: user_id}
    ask:                        # quantities to compute, with names of your choice
      quick: P(q <= 400)
    expect:                     # gates: the run fails if one is false
      - P(q <= 500) > 0.99
    text: Nine pages in ten load within 400 ms, with probability {{ quick }}.
