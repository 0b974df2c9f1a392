"""The sample's map. The cities are real; their sights, tours and prices are made up."""

import numpy as np

# For each area: its number of sights, a typical price, and its cities with neighbours adjacent.
AREAS = {
    "Mediterranean": (
        330,
        520,
        "Porto, Lisbon, Seville, Málaga, Valencia, Palma, Barcelona, Marseille, Nice, Genoa, "
        "Florence, Rome, Naples, Palermo, Valletta, Venice, Split, Dubrovnik, Athens, Heraklion",
    ),
    "Central Europe": (
        210,
        380,
        "Geneva, Zürich, Munich, Innsbruck, Salzburg, Ljubljana, Budapest, Vienna, Brno, Prague, "
        "Kraków, Dresden, Berlin",
    ),
    "Northern Europe": (
        150,
        700,
        "Dublin, Edinburgh, Reykjavík, Tromsø, Bergen, Oslo, Copenhagen, Stockholm, Helsinki, "
        "Tallinn",
    ),
    "East Asia": (
        130,
        1700,
        "Sapporo, Tokyo, Kanazawa, Kyoto, Osaka, Busan, Seoul, Shanghai, Taipei",
    ),
    "Southeast Asia": (
        115,
        1200,
        "Hanoi, Da Nang, Chiang Mai, Bangkok, Phuket, Penang, Singapore, Denpasar",
    ),
    "North America": (70, 1900, "Vancouver, Seattle, San Francisco, New York, Montréal"),
    "Oceania": (60, 2800, "Cairns, Sydney, Auckland, Queenstown"),
}
THEMES = {
    "Heritage": ("Old Town", "History Museum", "Monument Walk"),
    "Arts": ("Art Gallery", "Concert Hall", "Craft Quarter"),
    "Flavours": ("Night Market", "Food Hall", "Cooking School"),
    "Outdoors": ("Hill Trail", "Viewpoint", "Cycle Route"),
    "Retreat": ("Spa", "Botanical Garden", "Boat Trip"),
    "Family Fun": ("Theme Park", "Aquarium", "Science Centre"),
}

CITIES = np.array([city for _, _, cities in AREAS.values() for city in cities.split(", ")])
CITY_AREAS = np.repeat(np.arange(len(AREAS)), [c.count(",") + 1 for _, _, c in AREAS.values()])


def month_affinity(months: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """1 in the peak month, -1 half a year from it."""
    return np.cos((months - peaks) * (np.pi / 6))


def choose(utility: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One column for each row, with the softmax of the utilities as its probability."""
    return (utility + rng.gumbel(size=utility.shape)).argmax(axis=1)
