description: The project doesn't parse.
parse_error: "Compilation Error: Model 'orders' depends on a node named 'stg_order' which was not found"
