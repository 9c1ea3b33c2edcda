SELECT l_orderkey AS id, l_shipdate AS shipped, l_shipmode AS mode, l_quantity AS quantity,
    l_extendedprice * (1 - l_discount) AS revenue
FROM file('$input/*', CSVWithNames, 'l_orderkey Int64, l_quantity Int64, l_extendedprice Float64,
    l_discount Float64, l_shipdate String, l_shipmode String')
WHERE l_shipdate >= '1996-01-01'
