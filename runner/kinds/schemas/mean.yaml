description: The mean `mu` and standard deviation `sigma` of normal measurements.
data_options: [file, where, by, groups, over, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding, unit, reduce, adjust_for, paired_by]
properties:
  prior:
    description: >-
      `jeffreys` (the default), normal_inverse_gamma(mean, n, shape, scale) or `posterior(ID)`.
      With groups, it may be a mapping of label to prior.
    type: [string, object]
    additionalProperties: {description: One prior., type: string}
  data:
    description: "`value`; or `mean`, `sd` and `n`."
    type: object
    properties:
      value: {description: "The measurements: a list or a column.", type: [number, string, array]}
      count:
        description: With `value`, the number of cases that each row represents; 1 by default.
        type: [number, string, array]
      per:
        description: >-
          With `value`, a column such as the number of orders. `mu` is then the total of `value`
          divided by the total of this column.
        type: [number, string, array]
      mean: {description: The sample mean., type: [number, string, array]}
      sd: {description: "The sample standard deviation, with denominator n - 1.", type: [number, string, array]}
      n: {description: The sample size., type: [number, string, array]}
    additionalProperties: false
  better: {$ref: "#/definitions/better"}
  contrast: {$ref: "#/definitions/contrast"}
  method: {$ref: "#/definitions/method"}
  grid: {$ref: "#/definitions/grid"}
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
