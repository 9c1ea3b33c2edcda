SELECT word, arrayStringConcat(arraySort(groupArray(document)), ',')
FROM file('$input/*', TSVRaw, 'document Int64, text String')
ARRAY JOIN arrayDistinct(splitByChar(' ', text)) AS word
GROUP BY word
ORDER BY word
