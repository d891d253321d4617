description: Your own model, from its parameters' priors and a likelihood.
data_options: [file, where, over, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding]
required: [parameters]
properties:
  parameters:
    description: "Parameters and their priors: `slope: normal(0, 10)`, or `height[tree]: normal(top, 5)` for one parameter per level of a column."
    type: object
    minProperties: 1
    additionalProperties:
      description: A prior. It may use the parameters above it.
      type: string
  derived:
    description: "Named expressions: `risk: logistic(a)`. Those that use no data column are reported."
    type: object
    additionalProperties:
      description: An expression in the parameters, the data and other derived names.
      type: [string, number]
  likelihood:
    description: A line such as `y ~ normal(a + b * x, sigma)`, or a list of them.
    type: [string, array]
    minItems: 1
    items: {description: "One line: a data name, `~`, and a distribution.", type: string}
  data:
    description: Numbers and lists under names of your choice, or a `file` whose columns the likelihood names.
    type: object
    properties:
      columns:
        description: "With `file`, computed columns by name, such as `log_mass: log(mass)`."
      records:
        description: With a JSON file, the key that holds the list of records.
    additionalProperties:
      description: A number, or a list with an entry for each row.
      type: [number, string, boolean, array, object]
  method: {$ref: "#/definitions/method"}
  grid: {$ref: "#/definitions/grid"}
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
