"""Random mappers from the whole compiled subset, and awkward lines to give them."""

import re

PRELUDE = """
import functools, heapq, itertools, json, math, string
from collections import Counter, defaultdict, namedtuple
from datetime import date, timedelta
from urllib.parse import parse_qs, urlparse
import mapfold

LIMIT = 3
STOP = {"a", "é", "12", "", "a-key-that-does-not-fit-in-a-slot"}
NAMES = [str(n) for n in range(40)]
SIZES = {"a": 1, "b": -2, "12": 1 << 62, "é": 7}
MIXED = {"a": 1.5, "b": None, "7": "seven", "1": (1, "one"), 2: True}
TABLE = str.maketrans("a1", "b2", string.punctuation)
Pair = namedtuple("Pair", "left right")

def number(text, default=0):
    try:
        return int(text)
    except ValueError:
        return default

def clipped(value, *, top=9):
    return top if value > top else value

def pieces(text, separator):
    for at, piece in enumerate(text.split(separator)):
        if piece:
            yield piece * (at % 2 + 1)
"""


def _rows(text):
    return [row.strip() for line in text.strip().splitlines() for row in line.split(" ;; ")]


#: By type. `$S` stands for any expression of type S: str, int, float, bool, list of str, list of
#: numbers, tuple, dict, dict of lists, set, or anything.
LEAVES = {
    "S": ["line"] * 8 + ["''", "'a'", "','", "' '", "'é'", "'12'", "'ab'", "'x' * 70"],
    "I": ["len(line)"] * 4
    + ["0", "1", "2", "-1", "-3", "7", "64", "LIMIT", "2 ** 62", "-(2 ** 63)"],
    "F": ["0.5", "-0.0", "1e308", "2.0", "0.1", "(len(line) / 3)", "float(line)"],
    "B": ["True", "False", "(len(line) > 3)", "(',' in line)"],
    "L": ["line.split()"] * 3 + ["line.split(',')"] * 3 + ["[]", "['a', 'b']", "NAMES"],
    "N": ["[len(w) for w in line.split()]", "[number(w) for w in line.split(',')]", "[1, 2.5]"],
    "T": ["(line, 1)", "()", "line.partition(',')"],
    "D": ["SIZES", "Counter(line.split())", "{}", "{'a': 1, 'b': len(line)}"],
    "G": ["defaultdict(list)"] * 3 + ["{}", "{'a': [], 'b': [line]}", "parse_qs('a=' + line)"],
    "E": ["STOP", "set(line.split())", "{'a', 'b'}", "set()"],
    "A": ["None", "line", "1"],
}
EXPRESSIONS = {
    "S": _rows("""
        $S.strip() ;; $S.lstrip($S) ;; $S.rstrip('1é ') ;; $S.lower() ;; $S.upper() ;; $S.title()
        $S[$I] ;; $S[$I:] ;; $S[:$I] ;; $S[$I:$I] ;; $S[::-1] ;; $S[$I::2] ;; $L[$I] ;; $L[0] ;; $L[-1]
        ($S + $S) ;; ($S * ($I % 4)) ;; $S.replace($S, $S) ;; $S.replace(',', '', $I) ;; $S.join($L)
        $S.partition($S)[2] ;; $S.rpartition(',')[0] ;; $S.removeprefix($S) ;; $S.removesuffix($S)
        str($A) ;; repr($A) ;; ('%s:%d' % ($A, $I)) ;; ('%.2f' % $F) ;; '{}|{:03d}'.format($A, $I)
        format($F, '.1f') ;; $S.zfill($I % 9) ;; $S.translate(TABLE) ;; $S.encode().decode()
        max($L) ;; min($S, $S) ;; max($L, key=len, default='') ;; ($S or $S) ;; ($S if $B else $S)
        ''.join(c for c in $S if c.isalnum()) ;; next(iter($L), 'none') ;; Pair($S, $I).left
        chr($I % 300) ;; max($D, key=lambda k: len(k)) ;; json.dumps($A) ;; urlparse('/' + $S).path
        str(timedelta(seconds=$I % 10**6)) ;; functools.reduce(max, $L, '')
    """),
    "I": _rows("""
        len($S) ;; len($L) ;; len($D) ;; len($E) ;; int($S) ;; int($F) ;; number($S) ;; number($S, $I)
        ($I + $I) ;; ($I - $I) ;; ($I * $I) ;; ($I // $I) ;; ($I % $I) ;; (-$I) ;; (~$I) ;; abs($I)
        ($I & $I) ;; ($I ^ $B) ;; ($I << $I % 70) ;; ($I >> $I) ;; ($I ** ($I % 5)) ;; ($B + $B)
        $S.find($S) ;; $S.rfind($S, $I) ;; $S.find($S, $I, $I) ;; $S.count($S) ;; $S.index($S)
        $L.index($S) ;; $L.count($S) ;; sum($N) ;; $N[$I] ;; max($N) ;; min($I, $I) ;; round($F)
        ord($S[0]) ;; math.floor($F) ;; $D[$S] ;; $D.get($S, $I) ;; sum($D.values()) ;; clipped($I)
        ($I if $B else $I) ;; ($I and $I) ;; divmod($I, $I)[1] ;; len(range($I % 9, $I % 50, 3))
    """),
    "F": _rows("""
        float($S) ;; float($I) ;; ($I / $I) ;; ($F + $F) ;; ($F - $I) ;; ($F * $F) ;; ($F / $F)
        ($F // $I) ;; ($F % $F) ;; (-$F) ;; abs($F) ;; round($F, $I % 4) ;; round($F, 2) ;; ($F ** 2)
        math.sqrt($F) ;; math.log($F) ;; max($F, $I) ;; min($F, $F) ;; sum([$F, $F]) ;; clipped($F)
    """),
    "B": _rows("""
        ($S == $S) ;; ($S < $S) ;; ($S != $A) ;; ($A == $A) ;; ($I <= $I) ;; ($F > $I) ;; ($F == $F)
        ($I < $I <= $I) ;; ($S in $S) ;; ($S in $L) ;; ($A in $L) ;; ($S not in $E) ;; ($A in $E)
        ($A in $D) ;; ($A in $T) ;; ($I in $N) ;; ($A is None) ;; (not $A) ;; bool($A) ;; ($T < $T)
        ($L == $L) ;; ($L >= $L) ;; ($B and $B) ;; ($B or $B) ;; $S.isdigit() ;; $S.isalpha()
        $S.isspace() ;; $S.isupper() ;; $S.startswith($S) ;; $S.endswith(($S, 'b')) ;; any($N)
        all(len(w) > 1 for w in $L) ;; isinstance($A, (int, tuple)) ;; ($E <= $E) ;; math.isnan($F)
    """),
    "L": _rows("""
        $S.split() ;; $S.split($S) ;; $S.split(',', $I) ;; $S.split(None, $I) ;; $S.rsplit(None, $I)
        $S.rsplit($S, $I) ;; $L[$I:] ;; $L[:$I] ;; $L[::-1] ;; $L[$I:$I:2] ;; ($L + $L) ;; [$S, $S]
        sorted($L) ;; sorted($L, key=len, reverse=$B) ;; sorted($E) ;; list($E) ;; list($D) ;; list($S)
        [w.strip() for w in $L if $B] ;; [a + b for a, b in zip($L, $L)] ;; list(reversed($L))
        list(filter(None, $L)) ;; list(map(str, $N)) ;; list(pieces($S, ',')) ;; heapq.nlargest(2, $L)
        [a + b for a, b in itertools.combinations($L[:4], 2)] ;; $S.splitlines() ;; ($L * ($I % 3))
        list(itertools.chain($L, $S)) ;; list(itertools.islice($L, $I % 4)) ;; list($G) ;; $G[$S]
        [''.join(each) for each in zip(*$L)] ;; list(dict.fromkeys($L)) ;; $G.get($S, $L)
    """),
    "N": _rows("""
        [int(w) for w in $L] ;; [float(w) for w in $L] ;; list(map(len, $L)) ;; sorted($N) ;; $N[1:]
        list(range($I % 7, $I % 20)) ;; [n * $I for n in $N] ;; sorted(set($N)) ;; list($D.values())
        [at for at, w in enumerate($L, $I) if w] ;; [$I, $I] ;; list(set($N))
        list(itertools.accumulate($N)) ;; [len(w) for w in $G.values()]
    """),
    "T": _rows("($A, $A) ;; ($S, $I) ;; ($S,) ;; tuple($L) ;; tuple($N) ;; ($T + $T) ;; $T[:$I]"),
    "D": _rows("""
        Counter($L) ;; {w: len(w) for w in $L} ;; dict(zip($L, $N)) ;; {$S: $I} ;; dict($D)
        {**$D, $S: $I} ;; ($D | $D) ;; dict($D, a=$I) ;; (Counter($L) + Counter($D))
    """),
    "G": _rows("{w: [] for w in $L} ;; {w: $L for w in $L} ;; dict($G) ;; {$S: [$S]}"),
    "E": _rows("""
        set($L) ;; set($S) ;; {w[:1] for w in $L} ;; ($E & $E) ;; ($E | $E) ;; ($E - $E)
        $E.intersection($L) ;; $E.difference($L)
    """),
    "A": _rows("""
        $S ;; $S ;; $I ;; $I ;; $F ;; $B ;; $T ;; $L ;; $N ;; ($A if $B else $A) ;; ($A or $A)
        MIXED.get($A) ;; $T[$I] ;; $D.get($S) ;; {'k': $A} ;; dict($D) ;; sorted($D.items())
        (date(2024, 2, 28) + timedelta($I % 999)) ;; Counter($L) ;; dict($G) ;; [w for w in $T]
    """),
}
#: `@S` is a variable that is given an S, `#S` one that has it, and `...` an indented block.
STATEMENTS = [
    *(f"@{kind} = ${kind}" for kind in "SSIIFBLLNTDGGEA"),
    *_rows("""
        yield $S, $I ;; yield $S, $A ;; yield $I, $F ;; yield ($S, $I), $B ;; yield $T, $L
        yield $S, $A ;; yield 0, $S ;; yield 1, $I ;; yield 2, $F ;; yield 3, $B ;; yield 4, $L
        yield from ((w, $I) for w in $L) ;; mapfold.count('seen') ;; mapfold.count('some', $I)
        mapfold.count('of ' + $S[:3], $I) ;; #L[1] = $A ;; #L[-1] = $I
        #I += $I ;; #S += $S ;; #F *= $F ;; #I = $A ;; @S, @S = $L ;; @S, *@L = $L ;; @A, @A = $T
        #L.append($S) ;; #L.extend($L) ;; #L += $L ;; #L.sort() ;; #L.reverse() ;; @S = #L.pop()
        #L[$I] = $S ;; del #L[$I] ;; #L.insert($I, $S) ;; #L.remove($S) ;; #N.append($I) ;; @L = #L
        #E.add($S) ;; #E.update($L) ;; #E.discard($S) ;; #D[$S] = $I ;; #D[$S] += $I ;; #D.pop($S, 0)
        @D = defaultdict(int) ;; @L = [] ;; @E = set() ;; @D = {} ;; #D.setdefault($S, $I)
        #G[$S].append($S) ;; #G.setdefault($S, []).append($S) ;; #G[$S] = $L ;; #G[$S] = []
        #G[$S].extend($L) ;; #G[$S][0] = $S ;; #G[$S].sort() ;; @L = #G[$S] ;; @L, @E = [], set()
        if $B: return ;; if $B: raise ValueError(line) ;; assert $B ;; if (@I := $I) > 1: yield 5, #I
    """),
]
BLOCKS = [
    *_rows("""
        if $B:... ;; if $A:...else:... ;; if $B:...elif $B:...else:... ;; for @S in $L[:5]:...
        for @S in $S[:5]:...else:... ;; for @I in range($I % 5):... ;; for @I, @S in enumerate($L[:5]):...
        for @S in pieces(line[:9], ' '):... ;; for @A in ($A, $A):... ;; for @S, @I in $D.items():...
        try:...except ValueError:... ;; try:...except (IndexError, KeyError):...else:...
        try:...except Exception:... ;; try:...except ZeroDivisionError:...except:...
        try:...except ValueError:...finally:...
    """),
    "turns = 0\nwhile (turns := turns + 1) < 4 and $B:...",
]

FIELDS = [
    *("a", "b", "ab", "é", "12", "7", "1", "0", "-3", "2.5", "", "", "Hello", "x" * 62, "É" * 33),
    *("1_000", "٣", "²", "nan", "inf", "1e5", "-0.0", "+4", ".5", "0.125", "9" * 18, "9" * 25),
    *("-9223372036854775808", "İΣ", "ß", "😀", "\0", "\x1c", "\xa0", "\u2003", '"', "\\", "\t"),
]


def line(chance):
    fields = FIELDS[: chance.choice([13, 13, len(FIELDS)])]
    count = chance.choice([0, 1, 1, 1, 2, 2, 3, 4, 9, 40])
    return "".join(chance.choice(fields) + chance.choice(" ,") for _ in range(count))[:-1]


def mapper_source(chance):
    writer = _Writer(chance)
    lines = []
    for _ in range(chance.randint(3, 7)):
        before = writer.snapshot()
        statement = writer.statement(2, False)
        # Otherwise most records would end in an error, and so in CPython.
        if writer.known == before and chance.random() < 0.8:
            statement = ["try:", *("    " + each for each in statement)]
            statement += ["except Exception:", "    yield 'caught', 0"]
        lines += statement
    for kind, names in writer.known.items():
        shown = {"D": "list({}.items())", "G": "dict({})", "E": "sorted({})"}.get(kind, "{}")
        lines += [f"yield 'end', {shown.format(name)}" for name in names]
    lines.append("yield 'last', 0")
    body = "".join(f"    {each}\n" for each in lines)
    # A mapper that changed these would carry state between records.
    for name, kind in {"STOP": "set", "NAMES": "list", "SIZES": "dict"}.items():
        body = body.replace(f"= {name}\n", f"= {kind}({name})\n")
    return f"{PRELUDE}\ndef mapper(line):\n{body}"


class _Writer:
    def __init__(self, chance):
        self.chance = chance
        self.known = {kind: [] for kind in LEAVES}

    def snapshot(self):
        return {kind: [*names] for kind, names in self.known.items()}

    def expression(self, kind, depth):
        chance = self.chance
        if chance.random() < 0.008:  # A type error, most likely. No sizes, which could be huge.
            kind = chance.choice("SBFLTA")
        if self.known[kind] and chance.random() < 0.4:
            return chance.choice(self.known[kind])
        if depth <= 0 or chance.random() < 0.2:
            leaf = chance.choice(LEAVES[kind])
            return leaf if leaf.isidentifier() else f"({leaf})"
        return self.filled(chance.choice(EXPRESSIONS[kind]), depth - 1)

    def filled(self, template, depth):
        return re.sub(r"\$([A-Z])", lambda hole: self.expression(hole[1], depth), template)

    def variable(self, hole):
        known = self.known[hole[2]]
        if hole[1] == "@" and (not known or self.chance.random() < 0.6):
            known.append(f"{hole[2].lower()}{len(known)}")
            return known[-1]
        return self.chance.choice(known)

    def statement(self, depth, in_loop):
        chance = self.chance
        templates = BLOCKS if depth and chance.random() < 0.4 else STATEMENTS
        usable = [t for t in templates if all(self.known[k] for k in re.findall("#([A-Z])", t))]
        changes = [each for each in usable if "#" in each]
        template = chance.choice(changes if changes and chance.random() < 0.3 else usable)
        if in_loop and chance.random() < 0.15:
            template = chance.choice(["if $B: break", "if $B: continue"])
        # Nested loops that shared a count of turns would never end.
        *heads, last = template.replace("turns", f"turns{depth}").split("...")
        lines = []
        for head in heads or [last]:
            before = self.snapshot()
            text = re.sub("(#)([A-Z])", self.variable, self.filled(head, chance.choice([1, 2, 2])))
            lines += re.sub("(@)([A-Z])", self.variable, text).split("\n")
            looping = in_loop or head.startswith(("for", "turns"))
            for _ in range(chance.randint(1, 2) if heads else 0):
                lines += ["    " + each for each in self.statement(depth - 1, looping)]
            if heads and chance.random() < 0.98:  # A few are read where they may not be set.
                self.known = before
        return lines
