description: The `strength` of each item, from pairwise votes (the Bradley-Terry model).
data_options: [file, where, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding]
required: [data]
properties:
  prior:
    description: The prior of each strength, on the log-odds scale. The default is normal(0, 2).
    type: string
  data:
    description: "`first`, `second` and `winner`, with a row for each vote."
    type: object
    properties:
      first: {description: "One of the two items: a column or a list.", type: [string, number, array]}
      second: {description: "The other item: a column or a list.", type: [string, number, array]}
      winner:
        description: The label of the item that won, or `tie`, which is half a win for each.
        type: [string, number, array]
    additionalProperties: false
  draws: {$ref: "#/definitions/draws"}
  axes: {$ref: "#/definitions/axes"}
