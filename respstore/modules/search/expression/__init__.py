"""The expression language of APPLY and FILTER. `parser.parse_expression` is the way in."""
