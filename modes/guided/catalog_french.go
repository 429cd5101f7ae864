package guided

var french = catalog{
	name: "French", aliases: "french fr français francais",
	menu: MenuLabels{
		Answer: "Répondre avec mes mots", Hint: "Obtenir un indice (%d sur %d)", Next: "Passer au suspect suivant",
		ShowFile: "Montrer un autre fichier", FilePrompt: "Quel fichier ?", Check: "Lancer les tests : %s",
		Recap: "Terminer par un bilan", Leave: "Changer de mode",
	},
	examples: "Quelle est la valeur de `count` après la boucle ?\nQue renvoie `parse` quand la liste est vide ?",

	interrogatives: "que qu quoi quel quelle quels quelles combien",
	observationWords: "valeur valeurs vaut valent renvoie renvoient renvoyé renvoyée retourne retourné retournée résultat résultats sortie " +
		"affiche affiches affichez affiché affichée exécute exécutes exécutez lance lances lancez contient contiennent contenu donne " +
		"obtiens obtenez obtient reçoit produit vois voyez type longueur taille combien passe",
	pronouns: "tu vous on je nous",
	neutralWords: "le la les l un une des de du d ce cet cette ces c son sa ses ton ta tes votre vos leur chaque il elle ils elles t y se s qui " +
		"selon avoir traité traitement à au aux dans en sur pour par avec et est sont a ont été fait quand lorsque lorsqu lors pendant avant après juste maintenant ici où " +
		"premier première dernier dernière deuxième suivant suivante actuel actuelle actuellement final finale initial initiale " +
		"attendu attendue attends attendez réel réelle même donné donnée vide intérieur fin début moment " +
		"fonction méthode variable variables argument arguments paramètre paramètres entrée entrées retour appel appels appelle appelles appelez appelé appelée passé passée " +
		"test tests échoue ligne code boucle tour tours itération itérations fois condition expression branche cas assertion instruction " +
		"liste tableau chaîne chaînes objet dictionnaire clé clés élément éléments caractère caractères nombre indice index " +
		"classe constructeur instance attribut champ propriété option texte " +
		"erreur exception message levée exécuté exécutée exécution atteint prise prend affecté affectée stocké stockée",
	detectionWords: "pourquoi comment mon ma mes moi ne pas plus ça cela ai peux aide aider bogue corrige merci bonjour mais ou si jamais crois pense changé faux marche",
	editPhrases: "remplace,remplacer,remplacez,remplaçant,au lieu,à la place,plutôt que,inverse le,inverse la,change le,change la,changez," +
		"devrait être,ou égal,tu as oublié",

	refusal:           "C'est à toi d'écrire la correction.",
	testFails:         "{test} échoue.",
	checkFails:        "La vérification échoue.",
	assertion:         "L'assertion est {assertion}.",
	expectedAndActual: "Le test attend {expected} et obtient {actual}.",
	actualOnly:        "Le message est {actual}.",
	testsPass:         "Aucun test n'échoue : les tests ne situent donc pas le problème.",

	firstSuspect:    "Les tests désignent d'abord {function}, dans {location}. C'est une piste, pas une preuve.",
	nextSuspect:     "Le suspect suivant est {function}, dans {location}. C'est une piste, pas une preuve.",
	rivalSuspect:    "L'erreur pourrait aussi être dans {rival}.",
	unrankedSuspect: "Aucun test en échec ne désigne de fonction. Tu peux commencer par {function}, dans {location}.",
	noMoreSuspects:  "Il n'y a pas d'autre suspect. L'erreur peut aussi venir d'un appelant, ou du test.",
	suspectLine:     "Si l'erreur est dans {function}, cette ligne est la plus suspecte :",
	suspectLines:    "Si l'erreur est dans {function}, commence par ces lignes, à peu près aussi suspectes les unes que les autres :",
	noSuspectLine:   "Aucun test ne distingue une ligne de {function} : suis-la donc ligne par ligne.",

	changed:      "Tu as modifié {changes}.",
	nowPasses:    "Les tests passent maintenant.",
	sameFailure:  "{test} échoue toujours de la même façon.",
	newActual:    "{test} échoue toujours, mais obtient maintenant {actual} ; avant, c'était {previous}.",
	otherFailure: "L'échec n'est plus le même.",
	notRerun:     "Les tests n'ont pas été relancés.",

	recap:         "Avec tes propres mots :",
	emptyRecap:    "Tu n'as encore répondu à aucune question.",
	noExplanation: "Une petite expérience est le moyen le plus sûr de le savoir.",

	generalHints: [MaxHints]string{
		"Dis en une phrase ce que le code doit faire, puis ce qu'il fait aujourd'hui.",
		"Lis les lignes qui produisent le résultat, et dis ce que fait chacune.",
		"Prends la plus petite entrée qui pose problème, et note chaque valeur après chaque ligne.",
	},
	concepts: [conceptCount]string{
		conceptState:      "La notion à vérifier est l'état : une variable ne garde que sa dernière valeur, donc l'ordre des instructions compte.",
		conceptBoundary:   "La notion à vérifier est le cas limite : une comparaison sépare les valeurs en deux groupes, et les erreurs se logent à la frontière.",
		conceptCondition:  "La notion à vérifier est la table de vérité : énumère les cas d'une condition, et la branche que prend chacun.",
		conceptArithmetic: "La notion à vérifier est le calcul : fais-le à la main sur une petite entrée, et compare chaque valeur intermédiaire.",
		conceptIndex:      "La notion à vérifier est l'indexation : quels éléments sont choisis, surtout le premier et le dernier.",
		conceptContract:   "La notion à vérifier est le contrat : ce qu'une fonction promet à son appelant, et ce qu'elle lui rend vraiment.",
	},

	generalQuestions: []string{
		"Prends une petite entrée : quel résultat attends-tu, et que donne ton code quand tu le lances ?",
		"Affiche les valeurs intermédiaires pour cette entrée : laquelle s'écarte la première de ce que tu attends ?",
		"Lance la plus petite entrée qui pose encore problème : qu'obtiens-tu ?",
	},
	symptomQuestions: []string{
		"Lance {test} seul : quel appel produit le mauvais résultat, et avec quels arguments ?",
		"Réduis l'entrée de {test} et relance-le : quelle est la plus petite qui échoue encore ?",
	},
	functionQuestions: []string{
		"Affiche ce que {function} reçoit et ce qu'elle produit dans le cas qui échoue : quelle valeur n'est pas celle que tu attends ?",
		"Appelle toi-même {function} avec la plus petite entrée possible : qu'attends-tu, et qu'obtiens-tu ?",
		"Affiche un repère dans chaque branche de {function} : lesquelles s'exécutent dans le cas qui échoue ?",
	},
	lineQuestions: []string{
		"Affiche {name} à la ligne {line} dans le cas qui échoue : quelle est sa valeur, et laquelle attendais-tu ?",
		"Affiche {name} à la ligne {line} dans un cas qui fonctionne : en quoi sa valeur diffère-t-elle ?",
	},
	rivalQuestion:       "Affiche ce que {function} et {rival} reçoivent et produisent dans le cas qui échoue : quelle valeur est fausse en premier ?",
	conceptQuestion:     "Prédis {name} à la ligne {line} pour deux entrées, une qui fonctionne et une qui échoue, puis affiche sa valeur : quelle prédiction est fausse ?",
	passedQuestion:      "Relance le cas qui échouait : quelle valeur a changé, et pourquoi ?",
	explanationQuestion: "Écris-en un exemple de trois lignes et lance-le : que prévois-tu, et qu'obtiens-tu ?",
}
