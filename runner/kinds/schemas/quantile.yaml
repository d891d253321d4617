description: The quantile `q` of measurements, such as a median or a p95, with no distribution assumed.
data_options: [file, where, by, groups, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding, unit, reduce]
required: [at, data]
properties:
  at:
    description: Which quantile to estimate, such as 95%, or 0.5 for the median.
    type: [number, string]
  prior:
    description: "The only choice is `bootstrap`, the Bayesian bootstrap."
    enum: [bootstrap]
  data:
    description: "The measurements, in `value`."
    type: object
    properties:
      value: {description: "The measurements: a list or a column.", type: [number, string, array]}
      count:
        description: The number of cases that each row represents; 1 by default.
        type: [number, string, array]
    additionalProperties: false
  better: {$ref: "#/definitions/better"}
  contrast: {$ref: "#/definitions/contrast"}
  method: {$ref: "#/definitions/method"}
  axes: {$ref: "#/definitions/axes"}
