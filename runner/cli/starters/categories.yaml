# Categories: the proportion who give each of several answers. The counts here are invented.
title: How do people get to work?

analyses:
  travel:                       # an id of your choice
    kind: categories
    title: Ways of getting to work
    prior: dirichlet(1)         # or by label: dirichlet(bus=2, bike=1, car=2, foot=1)
    why: Before the survey, any set of shares was as likely as any other.
    data:
      counts: {bus: 41, bike: 27, car: 58, foot: 14}
    # From a file with a row for each person:
    # data: {file: survey.csv, category: travel}
    ask:                        # quantities to compute, with names of your choice
      car_over_bus: P(p[car] > p[bus])
      active: eti(p[bike] + p[foot])
    expect:                     # gates: the run fails if one is false
      - P(p[car] < 0.5) > 0.9
    text: More people drive than take the bus with probability {{ car_over_bus }}.
