# Hypotheses: Bayes' rule over a list of explanations. The numbers here are invented.
title: Why did the build fail?

analyses:
  cause:                        # an id of your choice
    kind: hypotheses
    title: The cause of the failure
    # Priors that sum to 1 mean that exactly one of these is true.
    # A likelihood is the probability of an observation given that hypothesis.
    hypotheses:
      bug:
        prior: 0.3
        likelihood: {timeout: 0.1, fails_again: 0.95}
      flaky test:
        prior: 0.6
        likelihood: {timeout: 0.4, fails_again: 0.1}
      outage:
        prior: 0.1
        likelihood: {timeout: 0.9, fails_again: 0.7}
    why: These were the shares among last year's failures.
    observed: [not timeout, fails_again]
    ask:                        # quantities to compute, with names of your choice
      real: P(bug)
      bug_over_flake: bf(bug, "flaky test")
    expect:                     # gates: the run fails if one is false
      - P(outage) < 0.1
    text: It is a bug with probability {{ real }}.
