$schema: http://json-schema.org/draft-07/schema#
title: Posterity study
description: A Bayesian study, with its hypotheses, priors, data and questions.
type: object
required: [analyses]
additionalProperties: false
properties:
  title: &title
    description: A heading, shown exactly as typed.
    type: [string, number, boolean]
  text:
    description: >-
      An introduction, in Markdown with $maths$. {{ id[name] }} shows the answer `name` of the
      analysis `id`.
    type: [string, number, boolean]
  level: &level
    description: The probability of each credible interval, such as 0.95 (the default) or 90%.
    type: [number, string]
  seed:
    description: The random seed, an integer. The default is 0.
    type: [number, string]
  analyses:
    description: The analyses, each under an id of your choice.
    type: object
    minProperties: 1
    propertyNames:
      description: An id is a letter followed by up to 99 letters, digits, `_` or `-`.
      pattern: ^[A-Za-z\u00c0-\u1fff\u3040-\ud7ff][A-Za-z0-9_\u00c0-\u1fff\u3040-\ud7ff-]{0,99}$
    additionalProperties: {$ref: "#/definitions/analysis"}

definitions:
  analysis:
    description: One analysis, which starts with its `kind`.
    type: object
    required: [kind]
    properties:
      kind:
        description: The type of model, such as `proportion`, `effect` or `regression`.
      title: *title
      text:
        description: Markdown with $maths$. {{ name }} inserts an answer, and {{ mean(p) }} computes one.
        type: [string, number, boolean]
      why:
        description: Your justification for the prior, which the report shows beside it.
        type: [string, number, boolean]
      level: *level
      ask:
        description: "Posterior quantities to compute, each under a name, such as `majority: P(p > 0.5)`."
        type: object
        additionalProperties:
          description: >-
            A question: P, mean, sd, median, quantile, eti, hdi, odds, bf or log_bf, or arithmetic
            on them and on earlier answers.
          type: [string, number]
      finding:
        description: The answer that the report opens with. Give its name in `ask`, or a mapping with `answer`.
        type: [string, object]
        required: [answer]
        additionalProperties: false
        properties:
          answer: {description: A name in `ask`., type: string}
          label: {description: "What the report calls it, such as `Vaccine efficacy`.", type: string}
          unit: {description: The unit shown after its value., type: string}
      expect:
        description: >-
          Gates: conditions such as `P(p > 0.5) > 0.95`, as a list or a mapping of `name: condition`.
          If one is false, the exit status is 1.
        type: [array, string, object]
        items: {description: A condition on the answers., type: string}
        additionalProperties: {description: A condition on the answers., type: string}
      advise:
        description: Conditions as in `expect`, except that a false one adds a note and does not fail the run.
        type: [array, string]
        items: {description: A condition on the answers., type: string}
      for_each:
        description: Repeats the analysis for each value of this column, or each combination of a list of columns.
        type: [string, number, array]
        minItems: 1
        items: {description: One column., type: [string, number]}
      control:
        description: The label of the control group. Every other group is compared with it.
        type: [string, number, boolean]
      split:
        description: >-
          The planned allocation of units to groups: `equal`, or a mapping of label to weight. A
          sample ratio mismatch (p < 0.001) counts as a failed gate.
        type: [string, object]
        minProperties: 2
        additionalProperties: {description: One group's weight., type: [number, string]}
      vary:
        description: Alternative values for keys of this analysis, such as other priors. Every combination is run.
        type: object
        minProperties: 1
        additionalProperties:
          description: "A list of values for this key, or a mapping of `label: value`."
          type: [array, object]
          minItems: 1
          minProperties: 1

  method:
    description: >-
      How to compute the posterior. `auto`, the default, uses the most accurate method that
      applies. In a list, the first gives the results and the others are cross-checks.
    if: {type: array}
    then: {minItems: 1, items: {$ref: "#/definitions/method_name"}}
    else: {$ref: "#/definitions/method_name"}
  method_name:
    description: One method.
    enum: [auto, exact, grid, quadrature, importance, tempering, rejection, hmc]
  grid:
    description: "Each parameter's values for a grid approximation: `p: {from: 0, to: 1, step: 0.01}`."
    type: object
    minProperties: 1
    additionalProperties: {$ref: "#/definitions/range"}
  range:
    description: A list of values, or `from` and `to` (both included) with `step` or `points`.
    type: [object, array]
    minItems: 1
    items: {description: One value., type: [number, string]}
    required: [from, to]
    additionalProperties: false
    properties:
      from: {description: The first value., type: [number, string]}
      to: {description: The last value., type: [number, string]}
      step: {description: The distance between values., type: [number, string]}
      points: {description: "How many values, evenly spaced.", type: [number, string]}
  draws:
    description: The number of posterior draws. By default it is chosen automatically, or is 10,000 for `rejection`.
    type: [number, string]
  better:
    description: Whether higher or lower values are better, for ranking the groups.
    enum: [higher, lower]
  contrast:
    description: Two group labels. The difference is the first minus the second.
    type: array
    minItems: 2
    maxItems: 2
    items: {description: A group's label., type: [string, number, boolean]}
  axes:
    description: >-
      Display names and units for parameters or columns: `p: {name: Conversion rate, unit: per
      visit}`.
    type: object
    additionalProperties:
      description: A name, or a mapping with `name` and `unit`.
      type: [string, object]
      additionalProperties: false
      properties:
        name: {description: The quantity's name., type: [string, number]}
        unit: {description: The quantity's unit., type: [string, number]}

  # Each kind lists those of these that its `data` takes.
  data_options:
    file:
      description: >-
        A CSV, TSV, xlsx, Parquet, JSON, SPSS, Stata or SAS file, relative to the spec. Use a list or
        a "*" pattern for several files. Keys such as `value` then name its columns.
      type: [string, array]
      minItems: 1
      items: {description: One file or pattern., type: string}
    where:
      description: Keeps the rows that meet a condition on their columns, such as `age >= 18`.
      type: string
    by:
      description: >-
        The grouping column, or a list of columns. Without `file`, a list of each row's label.
      type: [string, number, array]
    labels:
      description: "New labels for the groups, such as `{0: No, 1: Yes}`."
      type: object
      additionalProperties:
        description: A label, or the new labels for one column of `by`.
        type: [string, number, boolean, object]
    columns:
      description: "Computed columns by name, such as `capped: min(revenue, 500)`."
      type: object
      additionalProperties: {description: An expression in the columns., type: string}
    records:
      description: In a JSON file, the key that holds the list of records, such as `samples`.
      type: string
    groups:
      description: Each group's data, under its label.
      type: object
      minProperties: 1
    over:
      description: A column such as a date. Cumulative results are reported after each of its values.
      type: [string, number, array]
    paired_by:
      description: For paired data, the column that identifies the subject or item measured in every group.
      type: [string, number, array]
    unit:
      description: >-
        The column that identifies the independent units (clusters), such as the user. `row` means
        that the rows themselves are independent.
      type: [string, number, array]
    reduce:
      description: Aggregates each unit's rows to one row first, as for revenue per user.
      enum: [sum, mean, max, any]
    adjust_for:
      description: >-
        Covariates measured before the experiment. Each group's mean is regression-adjusted to their
        overall mean (CUPED).
      type: [string, array]
      minItems: 1
    missing:
      description: >-
        What to do with a missing value: `error` (the default), `drop` to delete the row, or a
        number to replace the value.
      if: {type: number}
      else: {enum: [error, drop]}
    missing_values:
      description: Extra codes for a missing value, such as `[NA, 999, "."]`.
      type: [array, string, number]
      items: {description: One code., type: [string, number, "null"]}
    skip_rows:
      description: Rows of the file to ignore, numbered as in a text editor or spreadsheet.
      type: [array, integer]
      items: {description: A row's number., type: integer, minimum: 1}
    exact_labels:
      description: >-
        With true, labels that look alike (AA and Aa, 10 and 10.0) are different, NA is a label,
        and a row that looks like a total is an ordinary row.
      type: boolean
    sheet: {description: The sheet of a workbook to read., type: [string, number]}
    separator: {description: 'The delimiter, such as ";" or "\t".', type: string}
    decimal: {description: 'The decimal separator: "." or ",".', enum: [".", ","]}
    thousands: {description: 'The thousands separator, such as ",", "." or " ".', type: string}
    encoding: {description: "The file's encoding, such as cp1252. The default is UTF-8.", type: string}
