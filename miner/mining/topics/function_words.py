"""Articles, pronouns, prepositions and auxiliaries of three letters or more, which name no topic.

In a language with no list here, naming has only their shortness and their spread over topics to go by.
"""

# ruff: noqa: RUF001

import re
from collections.abc import Set

from collector.common.function_words import FUNCTION_WORDS

_ENGLISH = """about after anything anywhere because before being didn doesn don get getting got isn might more much need
only other out over something than which will won want wasn"""
_OTHERS = (
    """aber alle als auch auf aus bei bin bitte das dass dem den der des die diese diesem diesen dieser dieses ein eine
    einem einen einer eines für gibt habe haben hat ich ihr ihre ist kann kein keine können mein meine meinem meinen
    meiner mich mir mit möchte muss nach nicht noch oder sich sie sind soll über und uns vom von vor wann war warum was
    welche wenn werden wie will wir wird wurde zum zur""",
    """algo como cómo con cuál cuando cuándo del desde donde dónde ella esa ese esta está este esto estoy favor fue
    gracias hay hola las los más mis muy necesito nos para pero por porque puede puedo que qué quiero sin sobre son sus
    tengo tiene todo una uno""",
    """aux avec avez avoir besoin bonjour ces cet cette comment dans des elle est être fait ils les leur mais merci mes
    moi mon nous ont par pas peut peux plaît plus pour pourquoi puis quand que quel quelle qui sans ses son sont suis
    sur tout une veux vos votre voudrais vous""",
    """agli alla anche che ciao come con cosa dal dalla degli dei del della delle devo dove favore gli grazie mia mie
    miei mio nel nella non per perché più posso può quale quando questa questo sono stato sua sul sulla suo una uno
    voglio vorrei""",
    """aan alle als ben bij dat deze die dit een geen graag heb hebben heeft het hoe kan kun maar met mij mijn moet naar
    niet nog ook van voor waar waarom wanneer was wat welke wil wordt zijn""",
    """aos com como das dos esse essa esta está este estou favor foi isso mais mas meu meus minha minhas não nas nos
    obrigada obrigado olá onde para pela pelo pode por porque posso preciso qual quando que quero sem seu sua tem tenho
    uma você""",
    """ale bez chcę czy dla dlaczego gdzie jak jaki jest jestem już kiedy mam mnie mogę moja moje mojego mojej może mój
    nie oraz proszę przez się ten tego""",
    """без был была вас ваш все где для его если есть ещё или как какой когда меня мне могу можно моего моей мои мой моя
    мою моё нет нужно пожалуйста почему при хочу что чтобы это этот""",
    "alla att den det din ett från för har hur inte jag kan med men mig min mina mitt när och ska som till vad vill",
    "ama bana ben benim bir daha değil gibi hangi için ile istiyorum lütfen merhaba nasıl neden nerede var veya yok",
    "adalah akan anda apa apakah atau bagaimana bisa dan dari dengan ingin ini itu mau saya sudah tidak untuk yang",
    "आपका करना करें कैसे क्या क्यों चाहिए नहीं मुझे मेरा मेरी मेरे में मैं रहा रही लिए सकता हूँ हैं",
    "أريد إلى التي الذي أين على كيف لقد لماذا ماذا متى هذا هذه يمكن يمكنني",
)
_ALWAYS = FUNCTION_WORDS | frozenset(_ENGLISH.split())
_LANGUAGES = [frozenset(listed.split()) for listed in _OTHERS]
# Where there are no spaces, a slice with grammar in it is no word. In Japanese, grammar is in hiragana.
_GRAMMAR = re.compile(r"[のはがをにでと的吗呢么我你]|^[\u3041-\u309f了是在请]|[かすま了是在]$|如何")


def content_words(words: Set[str]) -> set[str]:
    """`words` come from one group of texts. Only its language's list applies: "car" is a word in English."""
    language = max(_LANGUAGES, key=lambda listed: len(listed & words))
    listed = language if len(language & words) > len(_ALWAYS & words) else frozenset()
    return {word for word in words - _ALWAYS - listed if not _GRAMMAR.search(word)}
