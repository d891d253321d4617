description: Pearson's correlation `rho` of two variables that are jointly normal.
data_options: [file, where, missing, missing_values, skip_rows, sheet, separator, decimal, thousands, encoding]
properties:
  width:
    description: The prior is `stretched_beta(1 / width, 1 / width)`. The default, 1, makes it uniform.
    type: [number, string]
  prior:
    description: Instead of `width`, any distribution on [-1, 1], or `posterior(ID)`.
    type: [string, number]
  data:
    description: "`x` and `y`; or `r` and `n`. Omit `data` to summarise the prior."
    type: object
    properties:
      x: {description: "One variable: a list or a column.", type: [number, string, array]}
      y: {description: "The other variable: a list or a column.", type: [number, string, array]}
      r: {description: A reported correlation., type: [number, string]}
      n: {description: The number of pairs from which `r` was computed., type: [number, string]}
    additionalProperties: false
  method: {$ref: "#/definitions/method"}
  grid: {$ref: "#/definitions/grid"}
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
