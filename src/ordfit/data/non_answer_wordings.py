"""How the large international surveys word "Don't know", "Refused" and "Not asked"."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

# Patterns are in lower case, without accents and apostrophes. These begin a label or a part of it.
_OPENINGS = (
    # English
    "(i )?(dont|do not|doesnt|does not) (know|remember|recall|understand|wish to|want to (say|ans))"
    "|(i )?(cant|cannot|can not|couldnt|could not|unable to) (choose|say|decide|answer|tell|judge)"
    "|(i |id |i would |would )?(prefers? not|rather not)|refus(ed|al|es)|declined? to|inapplicable"
    "|no (answer|reply|opinion|response|data|information|comment)|(it |that )?depends"
    "|not (applicable|answered|asked|stated|ascertained|available|reached|in universe|codable)"
    "|not (included|imputable|sure)|(question|item) not|does(nt| not) apply|(hard|difficult) to "
    "(say|answer)|(havent|have not|hasnt) (heard enough|thought)|agree with neither|skipped on"
    "|none of (these|the above|them)|(un)codeable|uncodable|interviewer error|implausible"
    # German
    "|(ich )?wei(ss|s) (ich |es )?nicht|keine? (angaben?|antwort|meinung|aussage)"
    "|(angabe |antwort )?verweiger(t|ung)|kann ich nicht (sagen|beurteilen)"
    "|nicht (erhoben|gefragt|zutreffend|valide"
    "|beantwortet|generierbar|bestimmbar)|trifft nicht zu|(es )?kommt (darauf|drauf) an|datenfehler"
    "|mochte (ich )?nicht (antworten|sagen)|unplausibler wert"
    "|unzulassige mehrfach\\w*|frage .*nicht"
    # French
    "|(je )?ne (sais|sait|savez) pas|(je )?ne se prononce pas|sans (opinion|reponse|objet|avis)"
    "|pas de reponse|non (reponse|concernee?|applicable|posee?)|(ca|cela) depend|refuse? de"
    "|ne (peut|peux) (pas )?(choisir|dire)|(je )?(prefere|souhaite) ne pas"
    "|ne (souhaite|veut) pas rep\\w*"
    # Spanish, Catalan and Portuguese
    "|no (sabe|sabria|contesta|responde|respondio|aplica|aplicable|procede|preguntad[ao]|opina|sap)"
    "|sin (respuesta|opinion|dato)|no (puede|puedo) elegir|prefier[eo] no|se niega|depende"
    "|nao (sabe|sei|responde|respondeu|se aplica|aplicavel)|sem (resposta|opiniao)|recusa|recusou"
    "|prefiro nao"
    # Italian and Romanian
    "|non (so|sa|saprei|risponde|applicabile|pertinente)|nessuna (risposta|opinione)|rifiut[oa]"
    "|preferisco non|dipende|nu (stiu|stie|raspund|raspunde|se aplica)"
    # Dutch and the Nordic languages
    "|(ik )?weet (ik |het )?niet|geen (antwoord|mening|opgave)|niet van toepassing|weiger(ing|t)"
    "|wil (ik |het )?niet zeggen|ve[td] (ikke|inte|ej|ikkje)|ej svar|(inget|ikke|intet) svar"
    "|kan (ikke|inte) (velge|vælge|valja)|vill? (ikke|inte|ej) svar[ae]|ubesvart|uoplyst"
    "|ingen (asikt|uppfattning|mening)|e[in] osaa sanoa|en tieda|ei vastausta|veit ekki"
    # Central and eastern Europe
    "|nie wiem|trudno powiedziec|odmowa|brak (odpowiedzi|danych|zdania)|nie dotyczy|nevim?|neviem?"
    "|bez odpovedi?e?|ne znam?|ne vem|bez odgovora|brez odgovora|nem tud(ja|om)|nem valaszol\\w*"
    "|nincs valasz|valaszmegtagadas|ei oska oelda|nezinau|nezinu|gruti pateikt"
    "|не зна[юмя]|затрудня\\w+|нет ответа|отказ от ответа|трудно сказать|важко (сказати|відповісти)"
    "|без отговор|δεν (ξερω|γνωριζω|απαντω)"
    # Turkish, Hebrew, Arabic, Swahili and Indonesian
    "|bilmiyor(um)?|(fikri|fikrim|cevap|yanıt) yok|לא יודעת?|لا (اعرف|اعلم|ادري)|رفض الاجابة|sijui"
    "|hajui|tidak (tahu|menjawab)"
)
# These are a whole label, or a whole part of one.
_WHOLE = (
    "(\\w+ )?missing( (values?|data|by design))?|unknown|unsure|undecided|skipped|omitted|invalid"
    "|others?|dk|na|n a|dk na|dkna|nap( .*)?|nav|iap|inap( .*)?|ref|k a|ka|w n|wn|tnz( .*)?|fehlend"
    "|unbekannt|sonstiges?|nsp|nspp|refus|autres?|manquant|ns|nc|nr|ns n[cr]|n [sc]|no (lo )?se"
    "|rechazo?a?|otr[oa]s?|outr[oa]s?|altro|nvt|n v t|eos|отказ|δγ|δα"
)
_UNSPACED = (
    "不知道|不清楚|拒绝回答|拒答|不适用|不適用|无法选择|無法選擇"
    "|わからない|分からない|無回答|非該当|모름|모르겠|무응답"
)
_VOLUNTEERED = (
    r"[(\[–-]\s*(sponta\w*|espontan\w*|spont|vol|volunteered|do not read\b.*|nicht vorlesen)\W*$"
)
# "No response" is an answer beside "Partial response", and "trifft nicht zu" beside "trifft zu".
_STEMS = ("response", "reponse", "respuesta", "sure", "trifft", "appl", "zutreff", "know", "depend")


def worded_as_non_answers(labels: Sequence[str]) -> set[str]:
    """Those of one variable's `labels` that are worded as a non-answer."""
    plain = {label: _plain(label) for label in labels}
    found = {label for label in labels if _is_non_answer(plain[label])}
    answers = " ".join(plain[label] for label in labels if label not in found)
    shared = [stem for stem in _STEMS if re.search(rf"\b{stem}", answers)]
    return {label for label in found if not any(stem in plain[label] for stem in shared)}


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", re.sub("['’‘`´]", "", text).casefold())
    return "".join(char for char in letters if not unicodedata.combining(char))


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """What a part of a label starts with, and what may stand anywhere in it."""
    return (
        re.compile(rf"(?:{_plain(_OPENINGS)})\b|(?:{_WHOLE})$"),
        re.compile(rf"{_plain(_UNSPACED)}|{_VOLUNTEERED}|\bn/a\b"),
    )


@cache
def _is_non_answer(plain: str) -> bool:
    start, anywhere = _patterns()
    parts = (" ".join(re.findall(r"[^\W_]+", part)) for part in re.split("[/;:(]| - ", plain))
    return bool(anywhere.search(plain)) or any(map(start.match, parts))
