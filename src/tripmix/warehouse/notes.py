"""What a user should know about a snapshot, though it stops no run."""

from datetime import date

from tripmix.history import Trips


def trip_notes(trips: Trips, as_of: date, unseen_changes: int) -> list[str]:
    notes = []
    if unseen_changes:
        notes.append(
            f"{unseen_changes:,} changes have no updated_at, so they count from their load, and "
            f"the release as of {as_of} does not see them."
        )
    booked = trips.bookings["package"]
    if booked.empty:
        return notes
    if not trips.can_be_modelled:
        return [*notes, "No booked package has an itinerary, so there are no package lists."]
    if not trips.packages["on_sale"].any():
        notes.append(f"No package is on sale on {as_of}, so every list is empty.")
    if count := (~trips.packages["in_catalogue"].to_numpy()[booked]).sum():
        notes.append(
            f"{count:,} bookings are of packages that the catalogue lacks. They are kept, and "
            "those packages are never recommended."
        )
    if count := (~booked.isin(trips.itineraries["package"])).sum():
        notes.append(f"{count:,} bookings are of packages with no itinerary, and add no topics.")
    if 0 < (count := trips.landscapes["area"].isna().sum()) < len(trips.landscapes):
        notes.append(f"{count:,} landscapes are not in the landscapes feed, and share one area.")
    return notes
