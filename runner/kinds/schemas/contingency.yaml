description: A two-way contingency table. `p[row, column]` is the probability of a cell.
data_options: [file, where, missing, missing_values, skip_rows, exact_labels, sheet, separator, decimal, thousands, encoding]
required: [data]
properties:
  prior:
    description: "`dirichlet(a)`, over all the cells or within each fixed row or column. The default is dirichlet(1)."
    type: string
  fixed:
    description: The sampling scheme, that is, which totals were fixed by the design. The default is `total`.
    enum: [total, rows, columns]
  data:
    description: "`counts`; or `row` and `column`, with `count` or a row for each case."
    type: object
    properties:
      counts:
        description: "Each row's counts by column: `{drug: {ill: 2, well: 13}, placebo: {ill: 6, well: 8}}`."
        type: object
        minProperties: 2
        additionalProperties:
          description: One row's counts, by column.
          type: object
          minProperties: 2
          additionalProperties: {description: A count., type: [number, string]}
      row: {description: A column or list with each case's row label., type: [string, number, array]}
      column: {description: A column or list with each case's column label., type: [string, number, array]}
      count: {description: The number of cases that each row represents; 1 by default., type: [number, string, array]}
    additionalProperties: false
  method: {$ref: "#/definitions/method"}
  axes: {$ref: "#/definitions/axes"}
