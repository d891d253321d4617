# A leaderboard from pairwise votes (Bradley-Terry). The votes here are invented.
title: Which logo do people prefer?

analyses:
  logos:                        # an id of your choice
    kind: preference
    title: Votes between logos
    prior: normal(0, 2)         # for each item's strength, on the log-odds scale
    data:
      first:  [owl, owl, owl, owl, owl, owl, fox, fox, fox, fox, elk, elk]
      second: [fox, fox, fox, elk, elk, elk, elk, elk, elk, owl, owl, fox]
      winner: [owl, owl, tie, owl, owl, owl, fox, elk, fox, fox, owl, fox]
    # From a file:
    # data: {file: votes.csv, first: left, second: right, winner: choice}
    ask:                        # quantities to compute, with names of your choice
      next_vote: mean(logistic(strength[owl] - strength[fox]))
    expect:                     # gates: the run fails if one is false
      - P(strength[owl] > strength[elk]) > 0.9
    text: The owl would beat the fox in the next vote with probability {{ next_vote }}.
