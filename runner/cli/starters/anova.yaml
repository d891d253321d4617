# An ANOVA with repeated measures. The scores here are invented.
title: Does noise change recall?

analyses:
  recall:                       # an id of your choice
    kind: anova
    title: Recall by background sound
    formula: score ~ sound + (1 | person)   # a * b crosses factors; numeric columns are covariates
    data:
      person: [1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6]
      sound: [quiet, quiet, quiet, quiet, quiet, quiet, music, music, music, music, music, music,
              talk, talk, talk, talk, talk, talk]
      score: [18, 14, 21, 16, 19, 12, 17, 14, 18, 16, 16, 11, 13, 11, 17, 11, 15, 9]
    # From a file that has those columns:
    # data: {file: scores.csv}
    ask:                        # quantities to compute, with names of your choice
      support: bf(model("sound"))
      cost_of_talk: eti(expected(sound=quiet) - expected(sound=talk))
    expect:                     # gates: the run fails if one is false
      - support > 10
    text: The Bayes factor for an effect of sound is {{ support }}.
