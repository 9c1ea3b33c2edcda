SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
    sum(l_extendedprice * (1 - l_discount)), sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
    avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
FROM read_csv('$input/*', auto_detect = false, header = true, quote = '"', escape = '"', columns = {
    l_orderkey: 'VARCHAR', l_partkey: 'VARCHAR', l_suppkey: 'VARCHAR',
    l_linenumber: 'VARCHAR', l_quantity: 'DOUBLE', l_extendedprice: 'DOUBLE',
    l_discount: 'DOUBLE', l_tax: 'DOUBLE', l_returnflag: 'VARCHAR',
    l_linestatus: 'VARCHAR', l_shipdate: 'VARCHAR', l_commitdate: 'VARCHAR',
    l_receiptdate: 'VARCHAR', l_shipinstruct: 'VARCHAR', l_shipmode: 'VARCHAR',
    l_comment: 'VARCHAR'
})
WHERE l_shipdate <= '1998-09-02'
GROUP BY l_returnflag, l_linestatus
ORDER BY l_returnflag, l_linestatus
