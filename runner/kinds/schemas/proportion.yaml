description: The probability `p` of a success, from counts of successes and trials.
data_options: [file, where, by, groups, over, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding, unit, reduce, adjust_for, paired_by]
properties:
  prior:
    description: >-
      A distribution on [0, 1], `jeffreys` or `posterior(ID)`; the default is beta(1, 1). With
      groups, it may be a mapping of label to prior; with pooling, of `mu` and `rho`.
    type: [string, number, object]
    additionalProperties: {description: One prior., type: [string, number]}
  data:
    description: "`successes` with `trials` or `failures`; or `outcome`. Omit `data` to summarise the prior."
    type: object
    properties:
      successes: {description: "Successes: a count, a list or a column.", type: [number, string, array]}
      trials: {description: "Trials: a count, a list or a column.", type: [number, string, array]}
      failures: {description: "Failures: a count, a list or a column.", type: [number, string, array]}
      outcome:
        description: A column or list with one trial per row, as 1/0, true/false or yes/no.
        type: [number, string, boolean, array]
      success:
        description: The value of `outcome` that counts as a success, or a list. Not needed for 1/0, true/false or yes/no.
        type: [string, number, boolean, array]
        minItems: 1
        items: {description: One value., type: [string, number, boolean]}
      failure:
        description: >-
          The values of `outcome` that count as failures, or `other` for all the rest. Needed when
          there are several.
        type: [string, number, boolean, array]
        minItems: 1
        items: {description: One value., type: [string, number, boolean]}
      count:
        description: With `outcome`, the number of trials that each row represents; 1 by default.
        type: [number, string, array]
    additionalProperties: false
  pooling:
    description: With `partial`, a hierarchical beta-binomial model shrinks the groups towards their mean.
    enum: [none, partial]
  better: {$ref: "#/definitions/better"}
  contrast: {$ref: "#/definitions/contrast"}
  method: {$ref: "#/definitions/method"}
  grid: {$ref: "#/definitions/grid"}
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
