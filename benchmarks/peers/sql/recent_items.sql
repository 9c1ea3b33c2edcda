SELECT l_orderkey AS id, l_shipdate AS shipped, l_shipmode AS mode, l_quantity AS quantity,
    l_extendedprice * (1 - l_discount) AS revenue
FROM read_csv('$input/*', auto_detect = false, header = true, quote = '"', escape = '"', columns = {
    l_orderkey: 'BIGINT', l_partkey: 'VARCHAR', l_suppkey: 'VARCHAR', l_linenumber: 'VARCHAR',
    l_quantity: 'BIGINT', l_extendedprice: 'DOUBLE', l_discount: 'DOUBLE', l_tax: 'VARCHAR',
    l_returnflag: 'VARCHAR', l_linestatus: 'VARCHAR', l_shipdate: 'VARCHAR', l_commitdate: 'VARCHAR',
    l_receiptdate: 'VARCHAR', l_shipinstruct: 'VARCHAR', l_shipmode: 'VARCHAR', l_comment: 'VARCHAR'
})
WHERE l_shipdate >= '1996-01-01'
