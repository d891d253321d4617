# A two-way contingency table. The counts here are invented.
title: Does the reminder change who attends?

analyses:
  attendance:                   # an id of your choice
    kind: contingency
    title: Attendance by reminder
    fixed: rows                 # the totals that the design fixed: total, rows or columns
    data:
      counts:
        reminder: {missed: 14, attended: 106}
        letter: {missed: 33, attended: 87}
    # From a file with a row for each case; add `count` if a row represents several cases:
    # data: {file: visits.csv, row: arm, column: outcome}
    ask:                        # quantities to compute, with names of your choice
      support: bf(associated)
      fewer_missed: P(odds_ratio < 1)
    expect:                     # gates: the run fails if one is false
      - P(odds_ratio < 1) > 0.95
    text: The Bayes factor for an association is {{ support }}.
