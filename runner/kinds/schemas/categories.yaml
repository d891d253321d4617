description: The probability `p[label]` of each of several categories.
data_options: [file, where, labels, over, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding]
properties:
  prior:
    description: "dirichlet(1), the default; dirichlet(red=2, blue=1); or `jeffreys`."
    type: string
  data:
    description: "`counts`; or `category`, with `count` or one row per case."
    type: object
    properties:
      counts:
        description: "Each category's count: `{red: 12, blue: 30}`."
        type: object
        minProperties: 2
        additionalProperties: {description: A count., type: [number, string]}
      category: {description: A column or list of categories., type: [string, number, array]}
      count: {description: The number of cases that each row represents; 1 by default., type: [number, string, array]}
    additionalProperties: false
  method: {$ref: "#/definitions/method"}
  grid: {$ref: "#/definitions/grid"}
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
