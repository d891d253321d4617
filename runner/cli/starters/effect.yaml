# A Bayesian t-test; delta is the standardised effect size. The scores here are invented.
title: Does practice raise the score?

analyses:
  practice:                     # an id of your choice
    kind: effect
    title: Practice against none
    prior: cauchy(0, sqrt(2) / 2)
    why: Half of the prior lies on effects within 0.71 standard deviations of zero.
    data:
      groups:
        practice: {mean: 74.2, sd: 9.1, n: 32}
        control: {mean: 68.0, sd: 9.8, n: 30}
    # From a file, or from a published test:
    # data: {file: scores.csv, value: score, by: group}
    # data: {t: 2.58, n: [32, 30]}
    contrast: [practice, control]     # the first minus the second
    ask:                        # quantities to compute, with names of your choice
      helps: P(delta > 0)
      some_effect: bf(delta != 0)
    expect:                     # gates: the run fails if one is false
      - P(delta > 0) > 0.95
    text: The Bayes factor for some effect against none is {{ some_effect }}.
