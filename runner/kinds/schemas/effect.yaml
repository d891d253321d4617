description: The Bayesian t-test. `delta` is the standardised effect size.
data_options: [file, where, by, groups, over, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding, paired_by]
properties:
  prior:
    description: Any distribution of `delta`, or `posterior(ID)`; the default is cauchy(0, sqrt(2) / 2).
    type: [string, number]
  data:
    description: "`value`; or `mean`, `sd` and `n`; or `t` with `n`. Omit `data` to summarise the prior."
    type: object
    properties:
      value: {description: "The measurements: a list or a column.", type: [number, string, array]}
      count: {description: "With `value`, the number of cases that each row represents; 1 by default.", type: [number, string, array]}
      minus:
        description: The test value for one sample, 0 by default. For a paired test, a list or column of the other measurements.
        type: [number, string, array]
      mean: {description: The sample mean., type: [number, string, array]}
      sd: {description: "The sample standard deviation, with denominator n - 1.", type: [number, string, array]}
      n: {description: "The sample size. With `t` and two groups, `[n1, n2]`.", type: [number, string, array]}
      t: {description: "A reported t statistic; for two groups, Student's and not Welch's.", type: [number, string]}
    additionalProperties: false
  contrast: {$ref: "#/definitions/contrast"}
  variances:
    description: Whether the two groups have equal variances. `unequal` uses Welch's t. It is required if the variances clearly differ.
    enum: [equal, unequal]
  method: {$ref: "#/definitions/method"}
  grid: {$ref: "#/definitions/grid"}
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
