# A model of your own: priors and a likelihood. The counts here are invented.
title: At what price do half of the customers buy?

analyses:
  demand:                       # an id of your choice
    kind: model
    title: Purchases by price
    parameters:                 # each with its prior
      a: normal(0, 2)
      b: normal(0, 1)
    why: One unit of price is unlikely to change the odds more than sevenfold.
    derived:                    # functions of the parameters
      share_at_ten: logistic(a)
    likelihood: bought ~ binomial(offered, logistic(a + b * (price - 10)))
    data:                       # any names; or {file: offers.csv} for its columns
      price: [6, 8, 10, 12, 14]
      offered: 40
      bought: [33, 27, 18, 11, 6]
    ask:                        # quantities to compute, with names of your choice
      falls: P(b < 0)
      even_price: median(10 - a / b)
    expect:                     # gates: the run fails if one is false
      - P(b < 0) > 0.99
    text: Half of the customers buy at a price of about {{ even_price }}.
