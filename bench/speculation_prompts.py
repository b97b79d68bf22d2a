"""What the benchmark of speculation asks. No draft table and no weight of a vote was fitted on these."""

OPEN_QUESTIONS = [
    "Write a short story about a lighthouse keeper who finds a map.",
    "Explain why the seasons change during the year.",
    "What is the difference between weather and climate?",
    "How does a bill of exchange work?",
    "Why did the Industrial Revolution begin in Britain?",
    "How can I get better at drawing?",
    "What do bees do all day?",
    "Describe a storm at sea.",
    "Should children get pocket money? Explain your view.",
    "How does a camera take a picture?",
    "What is meditation good for?",
    "Tell me about the Silk Road.",
    "How do I choose a bicycle?",
    "Why do we have leap years, and how do they work?",
    "Write a cover letter for a job in a bakery.",
    "What is open source software?",
    "How do volcanoes form?",
    "What can I cook with eggs, rice and spinach?",
    "Why is reading fiction worthwhile?",
    "How do noise-cancelling headphones work?",
    "Give me advice for moving to a new country.",
    "What was special about the Apollo 11 mission?",
    "How do I care for a houseplant that is turning yellow?",
    "Explain supply and demand with an example.",
]

PROMPTS = {
    "Editing": [
        "Correct the spelling in this text, and change nothing else:\n\n"
        "The ferry leaves the harbour at seven every morning, and retruns before dark. Passengers with "
        "bicycles should arive twenty minutes early, because the lower deck fills quickly in summer. Tickets "
        "are sold on board, and childern under five travel free.",
        "Rename the variable t to total in this function, and show the whole function:\n\n"
        "def order_price(items, discount):\n    t = 0\n    for item in items:\n"
        "        t += item.price * item.quantity\n    if discount > 0:\n        t -= t * discount\n"
        "    return round(t, 2)",
    ],
    "Extraction": [
        "Copy out every line of this log that contains ERROR:\n\n"
        "09:14:02 INFO server started on port 8080\n09:14:09 ERROR cannot open the file settings.toml\n"
        "09:15:31 INFO accepted a connection\n09:15:48 ERROR the database did not answer within 30 seconds\n"
        "09:16:05 ERROR the upload was larger than the limit of 10 MB",
        "The museum opens at ten from Tuesday to Sunday. The east wing is closed for repairs until the end "
        "of March. Visitors must leave large bags and umbrellas in the cloakroom beside the main entrance. "
        "Photography is allowed in the permanent galleries, but only without a flash or a tripod.\n\n"
        "Quote the sentences of this notice that state rules for visitors.",
    ],
    "Open questions": OPEN_QUESTIONS,
}
