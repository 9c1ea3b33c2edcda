"""k-means and PageRank in the peers. Run as: NAME INPUT OUTPUT WORKERS."""

import sys

CENTRES = [(n * 12.5, 100 - n * 11.0) for n in range(8)]


def kmeans_in_sql(query):
    """`query` runs SQL on the table `points`, and gives its rows."""
    centres = CENTRES
    for _ in range(5):
        squares = [f"(x - {x!r}) * (x - {x!r}) + (y - {y!r}) * (y - {y!r})" for x, y in centres]
        named = ", ".join(f"{each} AS d{n}" for n, each in enumerate(squares))
        nearest = " ".join(f"WHEN d{n} THEN {n}" for n in range(len(centres)))
        distances = ", ".join(f"d{n}" for n in range(len(centres)))
        centres = query(
            f"SELECT avg(x), avg(y) FROM (SELECT x, y, CASE least({distances}) {nearest} END AS n "
            f"FROM (SELECT x, y, {named} FROM points)) GROUP BY n ORDER BY n"
        )
    return centres


def write_centres(centres, output):
    with open(output, "w") as file:
        file.writelines(f"{n}\t{x}\t{y}\n" for n, (x, y) in enumerate(centres))


def kmeans_duckdb(directory, output, workers):
    import duckdb

    db = duckdb.connect(config={"threads": workers, "preserve_insertion_order": False})
    columns = "auto_detect = false, header = false, columns = {x: 'DOUBLE', y: 'DOUBLE'}"
    db.execute(f"CREATE TABLE points AS FROM read_csv('{directory}/*', {columns})")
    write_centres(kmeans_in_sql(lambda sql: db.execute(sql).fetchall()), output)


def clickhouse_session(workers):
    """A function that runs SQL. pyarrow, which it does not need, would double its start-up."""
    sys.modules["pyarrow"] = None
    from chdb.session import Session

    session = Session()
    session.query(f"SET max_threads = {workers}, max_parsing_threads = {workers}")
    return lambda sql: session.query(sql, "CSV").bytes().decode()


def kmeans_clickhouse(directory, output, workers):
    run = clickhouse_session(workers)
    source = f"file('{directory}/*', CSV, 'x Float64, y Float64')"
    run(f"CREATE TABLE points ENGINE = Memory AS SELECT * FROM {source}")

    def query(sql):
        return [tuple(map(float, line.split(","))) for line in run(sql).split()]

    write_centres(kmeans_in_sql(query), output)


def kmeans_polars(directory, output, workers):
    import polars as pl

    schema = {"x": pl.Float64, "y": pl.Float64}
    points, centres = pl.read_csv(f"{directory}/*", has_header=False, schema=schema), CENTRES
    for _ in range(5):
        squares = {
            f"d{n}": (pl.col("x") - x) ** 2 + (pl.col("y") - y) ** 2
            for n, (x, y) in enumerate(centres)
        }
        nearest = pl.coalesce(
            pl.when(pl.col(name) == pl.col("least")).then(n) for n, name in enumerate(squares)
        )
        near = points.lazy().with_columns(**squares).with_columns(least=pl.min_horizontal(*squares))
        means = near.group_by(n=nearest).agg(pl.mean("x", "y")).sort("n").drop("n")
        centres = means.collect(engine="streaming").rows()
    write_centres(centres, output)


def pagerank_duckdb(directory, output, workers):
    import duckdb

    db = duckdb.connect(config={"threads": workers, "preserve_insertion_order": False})
    columns = "auto_detect = false, delim = ' ', columns = {page: 'INT', target: 'INT'}"
    db.execute(f"CREATE TABLE links AS FROM read_csv('{directory}/*', {columns})")
    db.execute("CREATE TABLE pages AS SELECT page, count(*) AS links FROM links GROUP BY page")
    db.execute("CREATE TABLE ranks AS SELECT page, links, 1::DOUBLE AS rank FROM pages")
    for _ in range(10):
        db.execute("""
            CREATE OR REPLACE TABLE ranks AS
            SELECT page, links, 1 - 0.85 + 0.85 * coalesce(shares, 0) AS rank
            FROM pages LEFT JOIN (
                SELECT target AS page, sum(rank / ranks.links) AS shares
                FROM links JOIN ranks USING (page) GROUP BY target
            ) USING (page)
        """)
    select = "SELECT page, rank FROM ranks ORDER BY page"
    db.execute(f"COPY ({select}) TO '{output}' (DELIMITER '\t', HEADER false)")


def pagerank_clickhouse(directory, output, workers):
    run = clickhouse_session(workers)
    run("SET format_custom_field_delimiter = ' '")
    source = f"file('{directory}/*', CustomSeparated, 'page UInt32, target UInt32')"
    table = "CREATE TABLE {} ENGINE = Memory AS SELECT {}".format
    run(table("links", f"* FROM {source}"))
    run(table("pages", "page, count() AS degree FROM links GROUP BY page"))
    run(table("ranks0", "page, degree, 1::Float64 AS rank FROM pages"))
    for n in range(10):
        select = f"""
            page, degree, 1 - 0.85 + 0.85 * shares AS rank
            FROM pages LEFT JOIN (
                SELECT target, sum(share) AS shares
                FROM links ANY LEFT JOIN (SELECT page, rank / degree AS share FROM ranks{n}) AS r
                USING (page) GROUP BY target
            ) AS sums ON pages.page = sums.target
        """
        run(table(f"ranks{n + 1}", select))
    run(f"SELECT page, rank FROM ranks10 ORDER BY page INTO OUTFILE '{output}' FORMAT TSV")


def pagerank_polars(directory, output, workers):
    import polars as pl

    schema = {"page": pl.Int32, "target": pl.Int32}
    links = pl.read_csv(f"{directory}/*", has_header=False, separator=" ", schema=schema)
    pages = links.group_by("page").len()
    ranks = pages.with_columns(rank=1.0)
    for _ in range(10):
        shares = ranks.lazy().select("page", share=pl.col("rank") / pl.col("len"))
        sums = links.lazy().join(shares, "page").group_by(page="target").agg(pl.sum("share"))
        rank = 1 - 0.85 + 0.85 * pl.col("share").fill_null(0)
        ranks = pages.lazy().join(sums, "page", "left").select("page", "len", rank=rank).collect()
    ranks.select("page", "rank").sort("page").write_csv(
        output, separator="\t", include_header=False
    )


def pagerank_spark(directory, output, workers):
    from operator import add

    from pyspark import SparkConf, SparkContext

    conf = SparkConf().set("spark.ui.enabled", "false").set("spark.driver.memory", "4g")
    context = SparkContext(f"local[{workers}]", conf=conf)
    edges = context.textFile(directory).map(lambda line: tuple(map(int, line.split())))
    links = edges.groupByKey(workers).mapValues(list).cache()
    ranks = links.mapValues(lambda _: 1.0)

    def spread(item):
        page, (targets, rank) = item
        return [(page, 0.0), *((target, rank / len(targets)) for target in targets)]

    for _ in range(10):
        sums = links.join(ranks, workers).flatMap(spread).reduceByKey(add, workers)
        ranks = sums.mapValues(lambda shares: 1 - 0.85 + 0.85 * shares)
    with open(output, "w") as file:
        file.writelines(f"{page}\t{rank}\n" for page, rank in sorted(ranks.collect()))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:4], int(sys.argv[4]))
