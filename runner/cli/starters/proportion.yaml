# A proportion: how often does something succeed? The counts here are invented.
title: Do visitors sign up?
text: Prose is Markdown, with $\pi$ maths.
level: 95%                      # the level of the credible intervals

analyses:
  signups:                      # an id of your choice
    kind: proportion
    title: The sign-up rate
    prior: beta(2, 8)           # or by its 95% interval: beta(low=5%, high=45%)
    why: Pages like this one convert about one visitor in five.
    data: {successes: 18, trials: 120}
    # From a file with a row for each visitor, grouped by page:
    # data: {file: visits.csv, outcome: signed_up, by: page}
    ask:                        # quantities to compute, with names of your choice
      above_a_tenth: P(p > 10%)
      next_fifty: eti(predict(50))
    expect:                     # gates: the run fails if one is false
      - P(p > 5%) > 0.99
    vary:                       # a sensitivity analysis with other priors
      prior:
        - beta(1, 1)
        - beta(20, 80)
    text: The rate is above 10% with probability {{ above_a_tenth }}.
