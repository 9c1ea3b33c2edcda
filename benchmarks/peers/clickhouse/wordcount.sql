SELECT arrayJoin(splitByChar(' ', line)) AS word, count()
FROM file('$input/*', LineAsString)
GROUP BY word
ORDER BY word
