description: Default Bayes factors for ANOVA, repeated measures, ANCOVA and linear regression.
data_options: [file, where, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding]
required: [formula, data]
properties:
  formula:
    description: "The response and its terms, with any random factors: `y ~ a * b + (1 | subject)`."
    type: string
  data:
    description: A `file` whose columns the formula names, or a list under each of those names.
    type: object
    additionalProperties:
      description: A column, as a list with an entry for each row.
      type: [number, string, boolean, array, object]
  levels:
    description: "The order in which to show a factor's levels: `dose: [low, mid, high]`."
    type: object
    additionalProperties:
      description: Every level of one column, in order.
      type: array
      minItems: 1
      items: {description: One level., type: [string, number, boolean]}
  scale:
    description: The prior scale (JASP's r scale) for each type of term, in residual standard deviations.
    type: object
    properties:
      fixed: {description: For fixed factors and their interactions. The default is 0.5., type: [number, string]}
      random: {description: For random factors. The default is 1., type: [number, string]}
      covariate: {description: For terms that contain a covariate. The default is sqrt(2) / 4., type: [number, string]}
    additionalProperties: false
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
