# Power and sample size for a decision rule. The rates here are invented.
title: How many users do we need?

analyses:
  size:                         # an id of your choice
    kind: plan
    title: The size of the pilot
    prior: beta(1, 1)           # the prior that the analysis will use
    decide: P(p > 0.3) > 0.95   # the decision rule
    trials: {from: 20, to: 120, step: 10}
    truths:                     # scenarios for the true proportion
      no better: 0.3
      hoped for: 0.45
      unsure: beta(9, 11)       # a distribution gives average power (assurance)
    power: 0.8                  # the target probability of meeting the rule
    # For two groups, add `groups: [A, B]`, decide on p[A] and p[B],
    # and write each truth as {A: 0.10, B: 0.12}.
